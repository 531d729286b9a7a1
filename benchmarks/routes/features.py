"""What is timed: each feature as a call, as a route through the window, and as a command line."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import napari_craquelure as cq
from benchmarks.routes.inputs import MOVING, PLATES
from benchmarks.routes.window import Route, dropping, exporting, in_widget, pinning, saving, viewing

_PAIR = ["painting.tif", "other.tif"]


class Feature(NamedTuple):
    name: str
    call: Callable[[], object]
    window: Route | None = None
    line: str | None = None


def features() -> Iterator[Feature]:
    for group in (_registration, _examination, _exports, _analyses, _study_tools):
        yield from group()


def _registration() -> Iterator[Feature]:
    yield Feature(
        "Register",
        lambda: cq.write_image("out.tif", cq.warp("other.tif", cq.register(*_PAIR))),
        in_widget("Register", _PAIR, {}, "register"),
        "register painting.tif other.tif -o out.tif",
    )
    yield Feature(
        "Apply",
        lambda: cq.write_image("out.tif", cq.warp("other.tif", cq.load_registration("other.json"))),
        in_widget("Apply", _PAIR[::-1], {"record": "other.json"}, "apply"),
        "apply other.json other.tif -o out.tif",
    )
    yield Feature(
        "Mosaic",
        lambda: cq.write_image("out.tif", cq.mosaic("painting.tif", PLATES).image),
        in_widget("Mosaic", ["painting.tif", *PLATES], {}, "join"),
        "mosaic painting.tif plates -o out.tif",
    )
    yield Feature(
        "Batch",
        lambda: cq.register_batch(cq.pairs_with("painting.tif", PLATES), "batch1"),
        in_widget("Batch", [], {"reference": "painting.tif", "images": "plates", "output": "batch3"}, "run"),
        "batch painting.tif plates -o batch2",
    )


def _examination() -> Iterator[Feature]:
    def start() -> None:
        new = cq.Examination.create("new", "painting.tif")
        new.register([new.include(name) for name in MOVING])

    yield Feature(
        "Register three and reconcile",
        start,
        dropping("painting.tif", *MOVING),
        f"batch painting.tif {' '.join(MOVING)} -o batch4",
    )
    yield Feature("Open an examination", lambda: cq.Examination.open("examination"), dropping("examination"))
    examination = cq.Examination.open("examination")
    examination.add_finding((9, 9), "sample")
    yield Feature("Save an examination", examination.save, saving)
    images = {name: examination.original(name) for name in examination.names[1:]}
    results = {name: examination.registration(name) for name in images}
    yield Feature("Reconcile three", lambda: cq.reconcile(examination.reference, images, results))
    yield Feature(
        "Pin",
        lambda: cq.pin(results["other"], cq.read_landmarks("pins.csv")),
        pinning,
        "register painting.tif other.tif --pins pins.csv -o out.tif",
    )


def _exports() -> Iterator[Feature]:
    for entry, export, command, suffix in [
        ("Web", cq.export_web, "web", ""),
        ("Layers", cq.export_layers, "layers", ".psd"),
        ("Dossier", cq.export_report, "report", ".pdf"),
        ("Figure", cq.export_figure, "figure", ".png"),
    ]:
        yield Feature(
            f"Export: {entry.lower()}",
            lambda export=export, suffix=suffix: export(f"called{suffix}", cq.Examination.open("examination")),
            exporting(entry),
            f"export {command} examination -o typed{suffix}",
        )


def _analyses() -> Iterator[Feature]:
    def changes() -> None:
        found = cq.analysis.changes("painting.tif", "after.tif")
        found.write_regions("changes.csv")
        cq.write_image("out.tif", found.picture)

    bands = ["infrared.tif", "woven.tif", "cradled.tif"]
    yield Feature(
        "Analysis: hidden",
        lambda: cq.write_image("out.tif", cq.analysis.unexplained("woven.tif", "painting.tif")),
        viewing("What is hidden", "painting.tif", "woven.tif"),
        "analysis unexplained woven.tif painting.tif --aligned -o out.tif",
    )
    yield Feature(
        "Analysis: changes",
        changes,
        viewing("What has changed", "painting.tif", "after.tif"),
        "analysis changes painting.tif after.tif --aligned -o out.tif --regions changes.csv",
    )
    yield Feature(
        "Analysis: weave",
        lambda: cq.write_image("out.tif", cq.analysis.suppress_weave("woven.tif")),
        viewing("Without weave or cradle", "painting.tif", "woven.tif"),
        "analysis weave woven.tif -o out.tif",
    )
    yield Feature(
        "Analysis: cradle",
        lambda: cq.write_image("out.tif", cq.analysis.suppress_cradle("cradled.tif")),
        viewing("Without weave or cradle", "painting.tif", "cradled.tif"),
        "analysis cradle cradled.tif -o out.tif",
    )
    yield Feature(
        "Analysis: composite",
        lambda: cq.write_image("out.tif", cq.analysis.composite(*bands)),
        viewing("Composite", *bands),
        f"analysis composite {' '.join(bands)} -o out.tif",
    )
    yield Feature(
        "Analysis: local contrast",
        lambda: cq.write_image("out.tif", cq.analysis.local_contrast("cradled.tif")),
        viewing("Local contrast", "painting.tif", "cradled.tif"),
        "analysis contrast cradled.tif -o out.tif",
    )


def _study_tools() -> Iterator[Feature]:
    yield Feature(
        "Study: index and search",
        lambda: cq.collection.Collection.build("vases", "1.index").search("vases/0.png"),
        in_widget("Study: collection", ["vases/0.png"], {"folder": "vases"}, "search"),
        "collection search vases vases/0.png --index 2.index",
    )
    yield Feature(
        "Study: find illustrations",
        lambda: cq.prints.find_illustrations("page.tif"),
        in_widget("Study: prints", ["page.tif"], {}, "find"),
        "prints find page.tif",
    )
    yield Feature(
        "Study: census, without subjects",
        lambda: cq.prints.write_census("census", cq.prints.take_census("pages", subjects=False)),
        in_widget("Study: prints", [], {"folder": "pages", "output": "census", "subjects": False}, "take_census"),
        "prints census pages -o census --no-subjects",
    )
    yield Feature(
        "Study: learn and audit classes",
        lambda: cq.shapes.audit_labels(cq.shapes.ShapeClassifier.from_catalogue("vases", "vases.csv")),
        in_widget("Study: silhouettes", [], {"folder": "vases", "catalogue": "vases.csv"}, "audit"),
        "shapes audit vases vases.csv",
    )
    yield Feature(
        "Study: fit a shape",
        lambda: cq.shapes.ShapeModel.load("model.safetensors").fit("vase.tif"),
        in_widget("Study: shape model", ["vase.tif"], {"file": "model.safetensors"}, "load fit"),
        "shapes fit model.safetensors vase.tif -o fit.csv",
    )
    yield Feature(
        "Study: colour from a related work",
        lambda: cq.write_image("out.tif", cq.colour.transfer("aged.tif", "related.tif")),
        in_widget("Study: colour", ["aged.tif", "related.tif"], {}, "transfer"),
        "colour aged.tif related.tif -o out.tif",
    )
