"""Generated files for every feature, in the current folder."""

from pathlib import Path

import cv2
import numpy as np

import napari_craquelure as cq
from benchmarks.subjects import VASES, discoloured, picture, shuffled, turned, vase
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, set_page

MOVING = ["other.tif", "infrared.tif", "after.tif"]
PLATES = [f"plates/{index}.tif" for index in range(3)]
_SIZE = 1000, 1400
_FINDINGS = 20


def make_inputs(times: int, seed: int) -> None:
    """`times` as many pixels in each image, findings in the examination, and images in each folder."""
    rng = np.random.default_rng([seed, times])
    zoom = np.sqrt(times)
    _make_painting(picture(seed, _SIZE, 12), zoom, rng)
    _make_examination(_FINDINGS * times, rng)
    _make_pages(times, zoom, rng)
    _make_vases(times, zoom, rng)


def _make_painting(painting: np.ndarray, zoom: float, rng: np.random.Generator) -> None:
    _write("painting.tif", painting, zoom)
    _write("other.tif", turned(255 - painting[..., 0]), zoom)
    _write("infrared.tif", painting[..., 1].copy(), zoom)
    _write("after.tif", cv2.circle(painting.copy(), (300, 200), 12, (235, 235, 235), -1), zoom)
    _write("aged.tif", discoloured(painting, rng)[0], zoom)
    _write("related.tif", shuffled(painting, rng), zoom)
    for name, columns in zip(PLATES, np.array_split(np.arange(_SIZE[1]), len(PLATES)), strict=True):
        _write(name, painting[:, max(0, columns[0] - 80) : columns[-1] + 80, 1].copy(), zoom)
    paint = 0.15 + np.float32(cq.read_image("infrared.tif")) / 510
    whole = Box.of(paint.shape)
    _write("woven.tif", film(paint + 0.08 * canvas(whole)))
    _write("cradled.tif", film(paint + 0.3 * cradle(whole, paint.shape)))


def _make_examination(findings: int, rng: np.random.Generator) -> None:
    examination = cq.Examination.create("examination", "painting.tif")
    examination.register([examination.include(name) for name in MOVING])
    examination.set_pixel_size(0.1)
    for corner in rng.uniform(0, 0.9, (findings, 2)) * examination.reference.size:
        examination.add_finding(np.add(corner, [(0, 0), (0, 60), (50, 30)]), "loss")
    examination.save()
    result = examination.registration("other")
    cq.save_registration("other.json", result)
    spot = np.array([examination.reference.size]) / 2
    cq.write_landmarks("pins.csv", cq.Matches.between(spot, result.reference_to_moving(spot) + 4))


def _make_pages(blocks: int, zoom: float, rng: np.random.Generator) -> None:
    for index in range(blocks):
        block = cut_block(draw_design((330, 300), rng), 0.3, rng)
        for copy in "ab":
            page = set_page([pull_impression(block, rng)], rng)[0]
            _write(f"pages/{index}{copy}.png", page)
    _write("page.tif", page, zoom)


def _make_vases(times: int, zoom: float, rng: np.random.Generator) -> None:
    kinds = list(VASES) * 2 * times
    for index, kind in enumerate(kinds):
        _write(f"vases/{index}.png", vase(kind, rng)[0])
    Path("vases.csv").write_text("\n".join(["file,shape", *(f"{index},{kind}" for index, kind in enumerate(kinds))]))
    pixels, _, outlines = zip(*(vase("bell krater", rng) for _ in range(8)), strict=True)
    cq.shapes.ShapeModel.train(pixels[1:], outlines[1:]).save("model.safetensors")
    _write("vase.tif", pixels[0], 3 * zoom)


def _write(name: str, pixels: np.ndarray, zoom: float = 1) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    cq.write_image(name, cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))
