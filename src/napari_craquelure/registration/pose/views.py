"""The scales and angles at which two images are compared, likely ones first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from napari_craquelure.geometry.transform import rotation
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.options import Options

SIDE = 512  # px of a view that shows cracks and brushwork; most pairs are settled at half that
_LARGEST_ZOOM = 1.5  # enlarging further shows the network nothing but blur
_SMALLEST_SIDE = 72
_RUNG = np.sqrt(2)  # descriptors tolerate half of this step in scale,
_ANGLES = (30, -30)  # and half of this one in angle. Quarter turns and mirrors come for free.


@dataclass(frozen=True)
class View:
    """An image, or its middle, shrunk and turned."""

    grey: Grey
    step: float  # pixels of the image for each pixel of the view
    degrees: float = 0
    longest: float = np.inf  # px of the view, beyond which it is cropped

    @cached_property
    def axes(self) -> np.ndarray:
        return self.step * rotation(self.degrees)

    @cached_property
    def box(self) -> Box:
        extent = np.abs(rotation(self.degrees)) @ self.grey.box.shape / self.step
        return Box.of(tuple(np.ceil(extent.clip(1, self.longest) - 1e-6).astype(int).tolist()))

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.grey.box.centre + (points - self.box.centre) @ self.axes.T)

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.grey.sample(self.to_image(box.centre)[None], self.axes[None], box.shape)[0])


Attempt = tuple[View, View]


def likely_attempts(reference: Grey, moving: Grey, options: Options, scale: float | None) -> Iterator[Attempt]:
    """Pairs of views, in one of which the paint should have the same size and nearly the same angle."""
    if options.input_size != "automatic":
        yield _at_fixed_size(reference, moving, options)
        return
    alike = _alike(reference, moving)
    yield alike[0]
    if scale:
        yield from at_known_pose(reference, moving, scale * np.eye(2))
    yield from alike[1:]
    for attempt in alike:
        yield from _turned(attempt)


def unlikely_attempts(reference: Grey, moving: Grey) -> Iterator[Attempt]:
    """Those that need more and larger views: of details, and of fine cracks."""
    yield from _ladder(reference, moving, SIDE / 2, range(1, 3))
    yield from _ladder(reference, moving, SIDE, range(1, 6))
    yield from _ladder(reference, moving, 2 * SIDE, range(3, 8))
    yield from _ladder(reference, moving, 4 * SIDE, range(7, 10))
    yield from _close_up(reference, moving)


def at_known_pose(reference: Grey, moving: Grey, axes: np.ndarray) -> Iterator[Attempt]:
    """`axes` (2, 2) are the steps in the moving image for a step down and a step across in the reference."""
    scale = float(np.sqrt(abs(np.linalg.det(axes))))
    degrees = (np.degrees(np.arctan2(axes[1, 0], axes[0, 0])) + 45) % 90 - 45
    smaller, larger = sorted([reference.span, moving.span / scale])
    step = max(smaller / SIDE, larger / (4 * SIDE), min(smaller, larger / 4) / (SIDE / 2), 1 / min(1, scale))
    if smaller / step >= _SMALLEST_SIDE:
        yield View(reference, step), View(moving, step * scale, degrees)


def _at_fixed_size(reference: Grey, moving: Grey, options: Options) -> Attempt:
    narrowest = min(reference.box.right, moving.box.right)

    def view(grey: Grey) -> View:
        steps = {"same width": grey.box.right / narrowest, "custom height": grey.box.bottom / options.custom_height}
        return View(grey, steps.get(options.input_size, 1.0))

    return view(reference), view(moving)


def _alike(reference: Grey, moving: Grey) -> list[Attempt]:
    """Both images show about the same. The smaller views are quicker, and better if one image is blurred or noisy."""
    side = min(SIDE, _LARGEST_ZOOM * min(reference.span, moving.span))
    sides = [SIDE / 2, side] if side > SIDE / _RUNG else [side]
    return [(View(reference, reference.span / side), View(moving, moving.span / side)) for side in sides]


def _ladder(reference: Grey, moving: Grey, whole_side: float, rungs: range) -> Iterator[Attempt]:
    upright = list(_parts(reference, moving, whole_side, rungs))
    yield from upright
    for attempt in upright:
        yield from _turned(attempt, SIDE * 0.6)


def _parts(reference: Grey, moving: Grey, whole_side: float, rungs: range) -> Iterator[Attempt]:
    """Each image in turn is an ever smaller part of the other."""
    for (whole, part), rung in product([(reference, moving), (moving, reference)], rungs):
        side = min(whole_side, _LARGEST_ZOOM * whole.span)
        if side > whole_side / 2 and _SMALLEST_SIDE <= side / _RUNG**rung <= 2 * _LARGEST_ZOOM * part.span:
            views = View(whole, whole.span / side), View(part, part.span / round(side / _RUNG**rung))
            yield views if whole is reference else views[::-1]


def _close_up(reference: Grey, moving: Grey) -> Iterator[Attempt]:
    """Cracks vanish from a small view. Where they are all that two images share, the middles are compared closer up."""
    finest = min(reference.span, moving.span)
    for side in 2 * SIDE * 2.0 ** np.arange(4):
        if side < 2 * finest:
            side = min(side, finest)
            yield (
                View(reference, reference.span / side, longest=3 * SIDE),
                View(moving, moving.span / side, longest=1.5 * SIDE),
            )


def _turned(attempt: Attempt, longest: float = np.inf) -> Iterator[Attempt]:
    """The smaller view is the one to turn: the other's keypoints are kept."""
    first, second = attempt
    for degrees in _ANGLES:
        if first.box.area < 0.8 * second.box.area:
            yield View(first.grey, first.step, degrees, longest), second
        else:
            yield first, View(second.grey, second.step, degrees, longest)
