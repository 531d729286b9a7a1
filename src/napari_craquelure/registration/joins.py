"""Find a line along which the images jump against each other. No smooth transform can follow that."""

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refinement import Alignment

_SHARP_PX, _JUMP_PX = 0.6, 2.2
_FEWEST_JUMPS, _FEWEST_ON_A_SIDE = 12, 7
_TRIED_LINES = 200


def find_join(alignment: Alignment) -> np.ndarray | None:
    """A reference point on such a line, if there is one."""
    finest = alignment.surveys[-1]
    sharp = finest.matches[finest.matches.uncertainty < _SHARP_PX * finest.step]
    if len(sharp) < 4 * _FEWEST_JUMPS:
        return None
    points = sharp.reference
    one, other = KDTree(points).query_pairs(2.3 * finest.spacing, output_type="ndarray").T

    def jumps_in(errors: np.ndarray, share: float = 1) -> np.ndarray:
        sizes = np.linalg.norm(errors[one] - errors[other], axis=1)
        return np.asarray(sizes > share * max(_JUMP_PX * finest.step, 3 * np.median(sizes)))

    if (
        len(one) < _FEWEST_JUMPS
        or jumps_in(alignment.transform.moving_to_reference(sharp.moving) - points, 0.5).sum() < _FEWEST_JUMPS
    ):
        return None
    # The fine spline hides part of a jump. A coarse one takes out the sag and leaves it.
    errors = fit_transform(sharp, "spline", Box.around(points), start=alignment.transform).errors
    jumps = jumps_in(errors)
    middles = (points[one] + points[other])[jumps] / 2
    if len(middles) < _FEWEST_JUMPS:
        return None
    starts, ends = middles[np.random.default_rng(0).integers(len(middles), size=(2, _TRIED_LINES))]
    sides = np.einsum("lnk,lk->ln", points - starts[:, None], (ends - starts) @ [[0, 1], [-1, 0]]) > 0
    crossing = sides[:, one] != sides[:, other]
    # Scattered wrong matches make jumps too, but most neighbours across any line through them still agree.
    lead = (crossing & jumps).sum(axis=1) - (crossing & ~jumps).sum(axis=1)
    best = lead.argmax()
    across = crossing[best] & jumps
    near, far = np.where(sides[best, one], [one, other], [other, one])[:, across]
    steps = errors[near] - errors[far]
    if lead[best] < _FEWEST_JUMPS or min(len(set(near)), len(set(far))) < _FEWEST_ON_A_SIDE:
        return None
    is_one_way = np.linalg.norm(steps.mean(axis=0)) > 0.8 * np.linalg.norm(steps, axis=1).mean()
    return np.median(middles[across[jumps]], axis=0) if is_one_way else None
