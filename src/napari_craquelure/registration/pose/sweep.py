"""For pairs too faint for keypoints: correlate the whole of one image with the other, at size after size.

No single spot of such a pair is recognisable, but all spots together are. The sweep only covers upright images.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from scipy.fft import next_fast_len

from napari_craquelure.features.correlation import BORDER, correlate, edge_directions
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.pose.proposals import Proposal
from napari_craquelure.registration.pose.views import View

_SIDE = 112  # px of the part's view. So small a view forgives half a step in ratio and in angle.
_RATIOS = 1.045 ** np.arange(42)
_ANGLES = (0, 2.5, -2.5)
_WORTH_CHECKING = 7.0  # standard deviations of chance
_CHECKED, _CHECKED_SIDE = 3, 208


def sweep(reference: Grey, moving: Grey) -> list[Proposal]:
    """The best few poses, with either image as a part of the other."""
    with ThreadPoolExecutor() as pool:
        peaks = list(chain(*pool.map(lambda pair: list(_peaks(*pair)), [(reference, moving), (moving, reference)])))
    proposals = []
    for strength, whole, part, shift in sorted(peaks, key=lambda peak: -peak[0])[:_CHECKED]:
        if strength > _WORTH_CHECKING:
            points = part.box.lattice(min(part.box.shape) / 4).reshape(-1, 2)
            sides = [(whole, whole.to_image(points + shift)), (part, part.to_image(points))]
            (view, here), (_, there) = sides if whole.grey is reference else sides[::-1]
            proposals.append(
                Proposal(
                    Matches.between(here, there, 2 * view.step),
                    1.2 * (strength - _WORTH_CHECKING),
                    view.step * _SIDE / _CHECKED_SIDE,
                )
            )
    return proposals


def _peaks(whole: Grey, part: Grey) -> Iterator[tuple[float, View, View, np.ndarray]]:
    """Each pose's strength, its two views, and the shift from the part's view to the whole's."""
    parts = [View(part, part.span / _SIDE, degrees) for degrees in _ANGLES]
    templates = [_edges(view) for view in parts]
    for ratio in _RATIOS[whole.span >= _RATIOS * _SIDE]:
        view = View(whole, whole.span / (_SIDE * ratio))
        area = _edges(view)
        room = np.maximum(np.add(area.shape[1:], _SIDE // 3), np.max([edges.shape[1:] for edges in templates], axis=0))
        shape = [next_fast_len(side, real=True) for side in room]
        padded = np.pad(area, [(0, 0), (0, shape[0] - area.shape[1]), (0, shape[1] - area.shape[2])])
        for turned, edges in zip(parts, templates, strict=True):
            surface = correlate(edges, padded)[0]
            best = np.array(np.unravel_index(surface.argmax(), shape))
            middle = turned.box.centre  # offsets wrap around, and the part's middle must lie on the whole
            yield float(surface.max()), view, turned, (best + middle) % shape - middle


def _edges(view: View) -> np.ndarray:
    return edge_directions(view.read(view.box.grown(BORDER))[None])
