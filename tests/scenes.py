"""Generated paintings, and photographs of them whose true alignment is known."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

import napari_craquelure as cq
from napari_craquelure.geometry.transform import Transform, project
from napari_craquelure.registration.result import Input
from napari_craquelure.synthetic.brushwork import colour_fields, paint
from napari_craquelure.synthetic.cracks import CrackStyle, grow_cracks
from napari_craquelure.synthetic.sample import camera, photograph

SIZE = 520, 640


@cache
def paint_layer(seed=0, size=SIZE, brush=12, freedom=0.05):
    rng = np.random.default_rng(seed)
    return paint(colour_fields(size, max(size) / 6, rng), brush, freedom, rng)[0]


@cache
def cracks(seed=0, size=SIZE):
    return grow_cracks(size, CrackStyle(spacing=26), np.random.default_rng(seed)).depth


def visible(seed=0, size=SIZE):
    return paint_layer(seed, size) * (1 - 0.7 * cracks(seed, size))[..., None]


def xray(seed=0, size=SIZE):
    """Another mix of the pigments, under a tone curve that does not keep light and dark in order."""
    tone = 0.45 + 0.25 * np.sin(paint_layer(seed, size) @ np.float32([7, -3, 2]))
    return tone + 0.3 * cracks(seed, size) + np.random.default_rng(seed).normal(0, 0.015, size).astype(np.float32)


def bytes_of(view):
    return np.rint(255 * view.clip(0, 1)).astype(np.uint8)


def shot(view, size=None, **pose):
    """A photograph, and the matrix from its pixels to the view's."""
    to_view = camera(size or view.shape[:2], view.shape[:2], **pose)
    return photograph(view, size or view.shape[:2], to_view), to_view


def bent(view, shift):
    """The view, each pixel of which shows the spot that `shift` moves it to."""
    points = np.moveaxis(np.indices(view.shape[:2]), 0, -1).astype(float)
    positions = (points + shift(points))[..., ::-1].astype(np.float32)
    return cv2.remap(view, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def errors(result, truth):
    """In reference pixels, on a grid over the overlap. `truth` is a matrix or a function, from moving to reference."""
    points = result.moving.box.grown(-10).lattice(min(result.moving.size) / 12).reshape(-1, 2)
    wanted = truth(points) if callable(truth) else project(truth, points)
    inside = result.reference.box.grown(-10).contains(wanted)
    return np.linalg.norm(result.moving_to_reference(points) - wanted, axis=1)[inside]


@cache
def pair():
    """A photograph, a turned X-ray, the truth, and their registration."""
    reference, (moving, truth) = bytes_of(visible()), shot(xray(), (480, 600), degrees=3, zoom=0.93, shift=6)
    return reference, moving, truth, cq.register(reference, moving)


def known(reference_size, moving_size, to_reference):
    """A registration with exactly this matrix, for testing what is done with one."""
    reference, moving = (Input("", size, None, ()) for size in (reference_size, moving_size))
    return replace(pair()[3], reference=reference, moving=moving, transform=Transform(np.linalg.inv(to_reference)))


def kinds(result):
    return [doubt.kind for doubt in result.quality.doubts]


def centroid(pixels):
    weights = np.asarray(pixels, float)
    return np.tensordot(np.indices(weights.shape), weights, 2) / weights.sum()


def spot(size, centre, sigma=2.5):
    rows, columns = np.ogrid[: size[0], : size[1]]
    return np.rint(250 * np.exp(-((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2) / (2 * sigma**2))).astype(
        np.uint8
    )
