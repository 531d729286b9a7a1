"""The scales and angles at which two images are compared, likely ones first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_craquelure.features.symmetry import symmetry_matrix
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import rotation
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.options import Options

SIDE = 512  # px of a view that shows cracks and brushwork; most pairs are settled at half that
_LARGEST_ZOOM = 1.5  # enlarging further shows the network nothing but blur
_SMALLEST_SIDE = 72
# Descriptors tolerate half of a step in either list. Quarter turns and mirrors only reorder them.
_QUERY_SIDES = 362, 256, 181, 128, 90
_TURNS = 30, -30
_TURNED_CROP = 1.1
_ROUGH_PX = 1.5  # the uncertainty of a match between views
_CLOSE_UP = 768  # px of the middle of a view


@dataclass(frozen=True)
class View:
    """An image, or its middle, shrunk, turned and mirrored."""

    grey: Grey
    step: float  # pixels of the image for each pixel of the view
    degrees: float = 0
    longest: float = np.inf  # px of the view, beyond which it is cropped
    symmetry: int = 0

    @cached_property
    def axes(self) -> np.ndarray:
        return self.step * rotation(self.degrees) @ symmetry_matrix(self.symmetry)

    @cached_property
    def box(self) -> Box:
        extent = np.abs(self.axes.T) @ self.grey.box.shape / self.step**2
        return Box.of(tuple(np.ceil(extent.clip(1, self.longest) - 1e-6).astype(int).tolist()))

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.grey.box.centre + (points - self.box.centre) @ self.axes.T)

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.grey.sample(self.to_image(box.centre)[None], self.axes[None], box.shape)[0])


def between_views(ends: dict[View, np.ndarray], reference: Grey) -> tuple[Matches, float]:
    """The matches between the images, from their ends in a view of each; and the step of the reference's view."""
    first, second = sorted(ends, key=lambda view: view.grey is not reference)
    uncertainty = _ROUGH_PX * first.step
    return Matches.between(first.to_image(ends[first]), second.to_image(ends[second]), uncertainty), first.step


class Round(NamedTuple):
    """Each query is looked for in the target. In one of them the paint should have about its size and angle there."""

    queries: list[View]
    target: View


def likely_rounds(reference: Grey, moving: Grey, options: Options, scale: float | None) -> Iterator[Round]:
    """Both images show about the same, or `scale` says how they differ."""
    if options.input_size != "automatic":
        yield _at_fixed_size(reference, moving, options)
        return
    # The smaller views are quicker, and better if one image is blurred or noisy.
    largest = min(SIDE, _LARGEST_ZOOM * min(reference.span, moving.span))
    for index, side in enumerate([SIDE / 2, largest] if largest > SIDE / np.sqrt(2) else [largest]):
        target = _level(reference, side)
        yield Round([_level(moving, side)], target)
        if scale and index == 0:
            yield from at_known_pose(reference, moving, scale * np.eye(2))
        yield Round([_level(moving, side, degrees) for degrees in _TURNS], target)


def detail_rounds(whole: Grey, part: Grey, sides: Iterable[int]) -> Iterator[Round]:
    """One image shows only a part of the other, which is seen at these sizes."""
    for wanted in sides:
        side = min(wanted, _LARGEST_ZOOM * whole.span)
        # What is large in a large view was looked for in a smaller one.
        largest = min(side / 1.2, SIDE**2 / wanted * 1.5, 2 * _LARGEST_ZOOM * part.span)
        queries = [_level(part, own, degrees) for own in _QUERY_SIDES if own <= largest for degrees in (0, *_TURNS)]
        if queries and side > wanted / 2:
            yield Round(queries, _level(whole, side))


def close_up_rounds(reference: Grey, moving: Grey) -> Iterator[Round]:
    """Cracks vanish from a small view. Where they are all that two images share, the middles are compared closer up."""
    finest = min(reference.span, moving.span)
    for wanted in (2 * SIDE, 4 * SIDE, 8 * SIDE, 16 * SIDE):
        side = min(wanted, finest)
        if side > wanted / 1.5:
            target = _level(reference, side)
            if wanted > 4 * SIDE:  # the smaller ones are already described
                target = replace(target, longest=2 * _CLOSE_UP)
            yield Round([replace(_level(moving, side), longest=_CLOSE_UP)], target)


def at_known_pose(reference: Grey, moving: Grey, axes: np.ndarray) -> Iterator[Round]:
    """`axes` (2, 2) are the steps in the moving image for a step down and a step across in the reference."""
    scale = float(np.sqrt(abs(np.linalg.det(axes))))
    degrees = (np.degrees(np.arctan2(axes[1, 0], axes[0, 0])) + 45) % 90 - 45
    smaller, larger = sorted([reference.span, moving.span / scale])
    step = max(smaller / SIDE, larger / (4 * SIDE), min(smaller, larger / 4) / (SIDE / 2), 1 / min(1, scale))
    if smaller / step >= _SMALLEST_SIDE:
        yield _smaller_in_larger(View(reference, step), View(moving, step * scale, degrees))


def _level(grey: Grey, side: float, degrees: float = 0) -> View:
    """The level of an image's pyramid that is as large as a square of this side."""
    # A turned one is cut to its middle, as its corners would be blank.
    longest = _TURNED_CROP * side if degrees else np.inf
    return View(grey, grey.span / side, degrees, longest)


def _at_fixed_size(reference: Grey, moving: Grey, options: Options) -> Round:
    narrowest = min(reference.box.right, moving.box.right)

    def view(grey: Grey) -> View:
        steps = {"same width": grey.box.right / narrowest, "custom height": grey.box.bottom / options.custom_height}
        return View(grey, steps.get(options.input_size, 1.0))

    return _smaller_in_larger(view(reference), view(moving))


def _smaller_in_larger(*views: View) -> Round:
    query, target = sorted(views, key=lambda view: view.box.area)
    return Round([query], target)
