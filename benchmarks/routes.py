"""Each feature through the API, the widget and the shell, on a small input and one ten times larger.

xvfb-run python -m benchmarks.routes
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import napari
import numpy as np
from qtpy.QtWidgets import QApplication

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process, seconds
from benchmarks.subjects import VASES, discoloured, picture, shuffled, turned, vase
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, set_page

# A feature's name, its call, its command line, and its widget with the files, controls and actions.
Feature = tuple[str, Callable[[], object], str, tuple[str, list[str], dict[str, str], str]]


def make_inputs(times: int) -> None:
    """`times` as many pixels in each image, and as many images in each folder."""
    rng, zoom = np.random.default_rng(times), np.sqrt(times)

    def write(name: str, pixels: np.ndarray, zoom: float = zoom) -> None:
        Path(name).parent.mkdir(exist_ok=True)
        cq.write_image(name, cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))

    painting = picture(70, (1000, 1400), 12)
    write("painting.tif", painting)
    write("other.tif", turned(255 - painting[..., 0]))
    write("aged.tif", discoloured(painting, rng)[0])
    write("related.tif", shuffled(painting, rng))
    for index, tile in enumerate(np.array_split(np.arange(1400), 3)):
        write(f"plates/{index}.tif", painting[:, max(0, tile[0] - 80) : tile[-1] + 80, 1].copy())
    kinds = list(VASES) * 2 * times
    for index, kind in enumerate(kinds):
        write(f"vases/{index}.png", vase(kind, rng)[0], 1)
    Path("vases.csv").write_text("\n".join(["file,shape", *(f"{index},{kind}" for index, kind in enumerate(kinds))]))
    for index in range(times):
        block = cut_block(draw_design((330, 300), rng), 0.3, rng)
        for copy in "ab":
            write(f"pages/{index}{copy}.png", page := set_page([pull_impression(block, rng)], rng)[0], 1)
    write("page.tif", page)
    pixels, _, outlines = zip(*(vase("bell krater", rng) for _ in range(8)), strict=True)
    cq.shapes.ShapeModel.train(pixels[1:], outlines[1:]).save("model.safetensors")
    write("vase.tif", pixels[0], 3 * zoom)
    cq.save_registration("other.json", cq.register("painting.tif", "other.tif"))


def features() -> Iterator[Feature]:
    pair, plates = ["painting.tif", "other.tif"], [f"plates/{index}.tif" for index in range(3)]
    yield (
        "Register",
        lambda: cq.write_image("out.tif", cq.warp("other.tif", cq.register(*pair))),
        "register painting.tif other.tif -o out.tif",
        ("Register", pair, {}, "register"),
    )
    yield (
        "Apply",
        lambda: cq.write_image("out.tif", cq.warp("other.tif", cq.load_registration("other.json"))),
        "apply other.json other.tif -o out.tif",
        ("Apply", pair[::-1], {"record": "other.json"}, "apply"),
    )
    yield (
        "Mosaic",
        lambda: cq.write_image("out.tif", cq.mosaic("painting.tif", plates).image),
        "mosaic painting.tif plates -o out.tif",
        ("Mosaic", ["painting.tif", *plates], {}, "join"),
    )
    yield (
        "Batch",
        lambda: cq.register_batch(cq.pairs_with("painting.tif", plates), "batch1"),
        "batch painting.tif plates -o batch2",
        ("Batch", [], {"reference": "painting.tif", "images": "plates", "output": "batch3"}, "run"),
    )
    yield (
        "Index and search",
        lambda: cq.collection.Collection.build("vases", "1.index").search("vases/0.png"),
        "collection search vases vases/0.png --index 2.index",
        ("Study: collection", ["vases/0.png"], {"folder": "vases"}, "search"),
    )
    yield (
        "Find illustrations",
        lambda: cq.prints.find_illustrations("page.tif"),
        "prints find page.tif",
        ("Study: prints", ["page.tif"], {}, "find"),
    )
    yield (
        "Census",
        lambda: cq.prints.write_census("census", cq.prints.take_census("pages")),
        "prints census pages -o census",
        ("Study: prints", [], {"folder": "pages", "output": "census"}, "take_census"),
    )
    yield (
        "Learn and audit classes",
        lambda: cq.shapes.audit_labels(cq.shapes.ShapeClassifier.from_catalogue("vases", "vases.csv")),
        "shapes audit vases vases.csv",
        ("Study: silhouettes", [], {"folder": "vases", "catalogue": "vases.csv"}, "audit"),
    )
    yield (
        "Fit a shape",
        lambda: cq.shapes.ShapeModel.load("model.safetensors").fit("vase.tif"),
        "shapes fit model.safetensors vase.tif -o fit.csv",
        ("Study: shape model", ["vase.tif"], {"file": "model.safetensors"}, "load fit"),
    )
    yield (
        "Colour from a related work",
        lambda: cq.write_image("out.tif", cq.colour.transfer("aged.tif", "related.tif")),
        "colour aged.tif related.tif -o out.tif",
        ("Study: colour", ["aged.tif", "related.tif"], {}, "transfer"),
    )


def in_widget(viewer: napari.Viewer, name: str, files: list[str], controls: dict[str, str], actions: str) -> float:
    viewer.layers.clear()
    viewer.open(files, plugin="napari-craquelure")
    dock, widget = viewer.window.add_plugin_dock_widget("napari-craquelure", name)
    for control, value in controls.items():
        getattr(widget, control).value = value
    start = time.perf_counter()
    for action in actions.split():
        getattr(widget, action)()
        while widget.status.is_busy:
            QApplication.processEvents()
            time.sleep(0.01)
    if widget.status.tone == "error":
        raise SystemExit(widget.status.message.text())
    taken = time.perf_counter() - start
    viewer.window.remove_dock_widget(dock)
    return taken


if __name__ == "__main__":
    window = napari.Viewer()
    for size in (1, 10):
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            make_inputs(size)
            for feature, call, line, clicks in features():
                api, widget_time, (shell, peak) = (
                    seconds(call, 1),
                    in_widget(window, *clicks),
                    process(COMMAND, *line.split()),
                )
                print(
                    f"{feature} x{size}: API {api:.1f} s, widget {widget_time:.1f} s, "
                    f"shell {shell:.1f} s and {peak:.2f} GB",
                    flush=True,
                )
