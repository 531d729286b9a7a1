"""Tell real evidence from a watermark, a weave or a cradle, which fit just as well one period further on."""

import numpy as np
from scipy.fft import next_fast_len

from napari_craquelure.features.correlation import BORDER, correlate, edge_directions
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refinement import Alignment
from napari_craquelure.registration.windows import window_pairs

_LONGEST = 768  # px of the level that are searched
_SAME_PEAK = 4  # px
_BEYOND_CHANCE = 8.0  # standard deviations, for the best of so many places


def rests_on_a_pattern(reference: Grey, moving: Grey, alignment: Alignment) -> bool:
    """Whether the windows that support an alignment, all shifted together, fit somewhere else nearly as well."""
    found, points = alignment.surveys[-1], alignment.evidence
    step, side = found.step, found.side
    whole = Box.of(tuple(int(length / step) + 1 for length in reference.box.shape))
    middle = Box.around(np.median(points, axis=0, keepdims=True) / step)
    region = middle.grown(_LONGEST // 2).within(whole).grown(side)
    rows, columns = (next_fast_len(length, real=True) for length in region.shape)
    region = Box(region.top, region.left, region.top + rows, region.left + columns)

    corners = np.rint(points / step - side / 2).astype(int).tolist()
    boxes = [Box(top, left, top + side, left + side) for top, left in corners]
    boxes = [box for box in boxes if box.within(region) == box]
    if not boxes:
        return False
    centres = step * np.array([box.centre for box in boxes])
    _, windows = window_pairs(reference, moving, alignment.transform, centres, step, side + 2 * BORDER)
    evidence = np.zeros((1, *region.shape), np.complex64)
    for box, edges in zip(boxes, edge_directions(windows), strict=True):
        evidence[0][box.relative_to(region).slices] = edges
    area = reference.sample(step * region.centre[None], step * np.eye(2)[None], region.grown(BORDER).shape)

    surface = np.roll(correlate(evidence, edge_directions(area))[0], _SAME_PEAK, axis=(0, 1))
    in_place = surface[: 2 * _SAME_PEAK + 1, : 2 * _SAME_PEAK + 1]
    own = in_place.max()
    in_place[:] = 0
    return bool(surface.max() > max(_BEYOND_CHANCE, 0.45 * own))
