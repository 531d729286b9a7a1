"""Where layers lie in a viewer's world, and on each other."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Shapes

from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box


def size_of(layer: Layer) -> Shape:
    rows, columns = layer.level_shapes[0][-2:]
    return int(rows), int(columns)


def to_world(layer: Layer) -> np.ndarray:
    """The (3, 3) matrix from a layer's rows and columns to the viewer's world."""
    origin, down, across = (np.array(layer.data_to_world(point)[-2:]) for point in ((0, 0), (1, 0), (0, 1)))
    return affine(np.column_stack([down - origin, across - origin]), origin)


def between(source: Layer, target: Layer) -> np.ndarray:
    """The (3, 3) matrix from one layer's pixels to those of another at the same spot on the screen."""
    return np.asarray(np.linalg.inv(to_world(target)) @ to_world(source))


def boxes_on(drawn: Shapes, image: Layer) -> list[Box]:
    """The box around each shape, in the pixels of an image."""
    corners = [project(between(drawn, image), vertices[:, -2:]) + 0.5 for vertices in drawn.data]
    boxes = [Box(*np.rint([*one.min(axis=0), *one.max(axis=0)]).astype(int).tolist()) for one in corners]
    return [box.within(Box.of(size_of(image))) for box in boxes]


def placed_like(layer: Layer, to_layer: np.ndarray | None = None, bands: bool = False) -> dict[str, Any]:
    """The settings that put a new layer on top of this one. `to_layer` may zoom and shift its pixels."""
    to_layer = np.eye(3) if to_layer is None else to_layer
    if layer.ndim == 2 and not bands and np.array_equal(to_layer, np.eye(3)):
        own = {name: getattr(layer, name) for name in ("scale", "translate", "rotate", "shear", "units")}
        return own | {"affine": layer.affine.affine_matrix.copy()}
    return placed_by(to_world(layer) @ to_layer, tuple(layer.units[-2:]), bands)


def placed_by(matrix: np.ndarray, units: tuple[Any, ...], bands: bool) -> dict[str, Any]:
    """The settings that take a layer's pixels to the world by a (3, 3) matrix."""
    # As a scale wherever possible, because napari shifts smaller levels by that alone.
    scale = np.linalg.norm(matrix[:2, :2], axis=0)
    rest = matrix @ affine(np.diag(1 / scale))
    return {"scale": (1, *scale) if bands else scale, "affine": rest, "units": ("pixel", *units) if bands else units}


def centre_on(viewer: ViewerModel, reference: Layer, place: Box) -> None:
    """Fill most of the canvas with a box of the reference."""
    corners = project(to_world(reference), place.corners)
    viewer.scene.camera.center = (0, *corners.mean(axis=0).tolist())
    viewer.scene.camera.zoom = 0.85 * float(np.min(np.divide(viewer.canvas.size, np.ptp(corners, axis=0))))
