"""Tell real evidence from a watermark, a weave or a cradle, which fit just as well one period further on."""

import numpy as np
from scipy.fft import next_fast_len

from napari_craquelure.features.correlation import BORDER, correlate, edge_directions
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refine.blocks import BlockMatcher

_LONGEST = 768  # px of the level that are searched
_SAME_PEAK = 4  # px
_BEYOND_CHANCE = 8.0  # standard deviations, for the best of so many places
_RIVAL = 0.45  # of the height of the true peak


def is_periodic(matcher: BlockMatcher, matches: Matches) -> bool:
    """Whether the windows of these matches, all shifted together, fit somewhere else nearly as well."""
    step = matcher.level.step
    side = matcher.level.side
    points = matches.reference / step
    whole = Box.of(tuple(int(length / step) + 1 for length in matcher.reference.box.shape))
    middle = points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]
    region = Box.around(middle[None]).grown(_LONGEST // 2).within(whole).grown(side)
    rows, columns = (next_fast_len(length, real=True) for length in region.shape)
    region = Box(region.top, region.left, region.top + rows, region.left + columns)

    inside = region.grown(-side // 2 - 1).contains(points)
    corners = np.rint(points[inside] - side / 2).astype(int)
    axes = step * matcher.transform.axes(matches.reference[inside], side * step / 2)
    places = matches.moving[inside] + np.einsum("nij,nj->ni", axes, corners + (side - 1) / 2 - points[inside])
    windows = matcher.moving.sample(places, axes, (side + 2 * BORDER,) * 2)
    evidence = np.zeros((1, *region.shape), np.complex64)
    for (top, left), edges in zip(corners - region.origin, edge_directions(windows), strict=True):
        evidence[0, top : top + side, left : left + side] = edges
    area = matcher.reference.sample(step * region.centre[None], step * np.eye(2)[None], region.grown(BORDER).shape)

    surface = np.roll(correlate(evidence, edge_directions(area))[0], _SAME_PEAK, axis=(0, 1))
    in_place = surface[: 2 * _SAME_PEAK + 1, : 2 * _SAME_PEAK + 1]
    own = in_place.max()
    in_place[:] = 0
    return bool(surface.max() > max(_BEYOND_CHANCE, _RIVAL * own))
