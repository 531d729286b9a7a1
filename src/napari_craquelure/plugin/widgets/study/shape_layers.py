"""Shapes of two or three dimensions, as layers on an image or a volume."""

from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.plugin.layers.images import VOLUME, LayerData, image_of, levels_of
from napari_craquelure.plugin.layers.masks import mask_of
from napari_craquelure.plugin.layers.placement import placed_like

NUMBER = "landmark"  # the feature of a click that says which landmark it is
_FIT = Colormap(["lime", "yellow", "red"], name="well to badly fitting")


def subject_of(layer: Layer | None, dimensions: int) -> Image | Volume:
    if layer is None:
        raise CraquelureError("Open an image, or for a 3D model a volume.")
    if dimensions == 2:
        return image_of(layer)
    if layer.ndim != 3:
        raise CraquelureError(f"This model is of a mesh, and {layer.name} is not a volume.")
    opened: Volume | None = layer.metadata.get(VOLUME)
    if opened and opened.voxels is layer.data:
        return opened
    return Volume(levels_of(layer)[0], tuple(np.abs(layer.scale).tolist()), layer.name, sources=image_of(layer).sources)


def points_on(points: np.ndarray, drawn: Layer, image: Layer, dimensions: int) -> np.ndarray:
    """Points of one layer, in the pixels of another."""
    moved = [image.world_to_data(drawn.data_to_world(point))[-dimensions:] for point in points]
    return np.reshape(moved, (-1, dimensions))


def mask_on(painted: Layer, image: Layer) -> np.ndarray:
    """What a Labels layer covers of an image or a volume."""
    if painted.ndim == 2:
        return mask_of(painted, image)
    corners = np.array([[0, 0, 0], painted.data.shape])
    if painted.data.shape != image.data.shape or not np.allclose(points_on(corners, painted, image, 3), corners):
        raise CraquelureError(f"{painted.name} must lie voxel for voxel on {image.name}.")
    return np.asarray(painted.data) != 0


def outline(image: Layer, landmarks: np.ndarray, cells: np.ndarray, values: np.ndarray | None = None) -> LayerData:
    settings = {"name": f"{image.name} shape"} | _place(image, landmarks)
    if not len(cells):
        numbers = {"string": f"{{{NUMBER}}}", "color": "magenta", "translation": [-2 * _size(landmarks), 0]}
        look = {"face_color": "cyan", "border_width": 0, "size": _size(landmarks), "text": numbers}
        return landmarks, settings | look | {"features": {NUMBER: np.arange(len(landmarks))}}, "points"
    if landmarks.shape[1] == 2:
        lines = np.stack([landmarks[cells[:, 0]], np.diff(landmarks[cells], axis=1)[:, 0]], axis=1)
        return (
            lines,
            settings | {"edge_color": "cyan", "edge_width": _size(landmarks) / 4, "vector_style": "line"},
            "vectors",
        )
    colours = {"colormap": _FIT, "contrast_limits": (0.5, 2), "opacity": 0.6}
    return (landmarks, cells, np.zeros(len(landmarks)) if values is None else values), settings | colours, "surface"


def scored(image: Layer, name: str, points: np.ndarray, distances: np.ndarray, shape: np.ndarray) -> LayerData:
    """Green where the image looks as in the examples, and red where it doesn't."""
    settings = {
        "name": f"{image.name} {name}",
        "features": {"distance": distances},
        "face_color": _FIT.map((distances - 0.5) / 1.5),
        "border_width": 0,
        "size": _size(shape),
    }
    return points, settings | _place(image, points), "points"


def rings(image: Layer, points: np.ndarray, radii: np.ndarray) -> LayerData:
    """Each holds its landmark's true place 95 % of the time. In a volume, they would hide the mesh."""
    settings = {
        "name": f"{image.name} uncertainty",
        "features": {"uncertainty": radii},
        "face_color": "transparent",
        "border_color": "orange",
        "border_width": 0.08,
        "size": 2 * radii,
        "visible": points.shape[1] == 2,
    }
    return points, settings | _place(image, points), "points"


def clicks_layer(image: Layer, shape: np.ndarray) -> LayerData:
    settings = {
        "name": f"{image.name} clicks",
        "features": {NUMBER: np.empty(0, int)},
        "text": {"string": f"{{{NUMBER}}}", "color": "yellow", "anchor": "upper_left"},
        "face_color": "yellow",
        "size": 1.5 * _size(shape),
    }
    return shape[:0], settings | _place(image, shape), "points"


def _size(shape: np.ndarray) -> float:
    return float(np.ptp(shape, axis=0).max() / 70)


def _place(image: Layer, points: np.ndarray) -> dict[str, Any]:
    if points.shape[1] == 2:
        return placed_like(image)
    return {name: getattr(image, name) for name in ("scale", "translate", "rotate", "shear", "affine", "units")}
