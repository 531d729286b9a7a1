"""For pairs too faint for keypoints: correlate the whole of one image with the other, at size after size.

No single spot of such a pair is recognisable, but all spots together are. The sweep covers flips and quarter turns,
but no odd angles.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.features.correlation import (
    BORDER,
    area_spectra,
    correlate_spectra,
    edge_directions,
    template_spectra,
)
from napari_craquelure.features.symmetry import FIELD
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.pose.proposals import Proposal
from napari_craquelure.registration.pose.views import View, between_views
from napari_craquelure.registration.refine.blocks import THREADS

_SIDE = 112  # px of the part's view. So small a view forgives half a step in ratio and in angle.
_RATIOS = 1.045 ** np.arange(42)
_POSES = (0, 2.5), (0, -2.5), *((symmetry, 0) for symmetry in range(FIELD))  # with their degrees
_WORTH_CHECKING = 7.0  # standard deviations of chance
_BACKING = 1.2  # confirming windows that each further standard deviation is worth
_CHECKED = 3
_CHECKED_SIDE = 208


class _Peak(NamedTuple):
    strength: float
    whole: View
    part: View
    shift: np.ndarray  # from the part's view to the whole's


def sweep(reference: Grey, moving: Grey) -> list[Proposal]:
    """The best few poses, with either image as a part of the other."""
    peaks = sorted(chain(_peaks(reference, moving), _peaks(moving, reference)), key=lambda peak: -peak.strength)
    return [_proposal(peak, reference) for peak in peaks[:_CHECKED] if peak.strength > _WORTH_CHECKING]


def _peaks(whole: Grey, part: Grey) -> Iterator[_Peak]:
    parts = [View(part, part.span / _SIDE, degrees, symmetry=symmetry) for symmetry, degrees in _POSES]
    templates = {view: _edges(view) for view in parts}
    views = [View(whole, whole.span / (_SIDE * ratio)) for ratio in _RATIOS[whole.span >= _RATIOS * _SIDE]]
    with ThreadPoolExecutor(THREADS) as pool:
        return chain(*pool.map(lambda view: list(_peaks_in(view, templates)), views))


def _peaks_in(whole: View, templates: dict[View, np.ndarray]) -> Iterator[_Peak]:
    area = _edges(whole)
    largest = np.max([edges.shape[1:] for edges in templates.values()], axis=0)
    room = np.maximum(np.add(area.shape[1:], _SIDE // 3), largest)
    shape = tuple(cv2.getOptimalDFTSize(side) for side in room.tolist())
    spectrum = area_spectra(np.pad(area, [(0, 0), (0, shape[0] - area.shape[1]), (0, shape[1] - area.shape[2])]))
    for part, edges in templates.items():
        surface = correlate_spectra(template_spectra(edges, shape), spectrum)[0]
        best = np.unravel_index(surface.argmax(), shape)
        middle = part.box.centre  # offsets wrap around, and the part's middle must lie on the whole
        yield _Peak(float(surface[best]), whole, part, (middle + best) % shape - middle)


def _proposal(peak: _Peak, reference: Grey) -> Proposal:
    points = peak.part.box.lattice(min(peak.part.box.shape) / 4).reshape(-1, 2)
    matches, step = between_views({peak.whole: points + peak.shift, peak.part: points}, reference)
    return Proposal(matches, _BACKING * (peak.strength - _WORTH_CHECKING), step * _SIDE / _CHECKED_SIDE)


def _edges(view: View) -> np.ndarray:
    return edge_directions(view.read(view.box.grown(BORDER))[None])
