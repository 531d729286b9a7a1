"""Place each join to the pixel: it is where the paint stops fitting one piece's map and starts to fit the other's."""

from dataclasses import replace

import numpy as np

from napari_craquelure.features.correlation import BORDER, edge_directions
from napari_craquelure.geometry.partition import Join, line_through, piece_of, segment
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey

_PATCHES, _LENGTH, _WIDEST = 24, 48, 256  # along a join; and their size in px
_CANDIDATES = 96  # places tried for each end
_CORRELATED_PX = 8  # so many neighbouring pixels count as one observation
_LEAST_SLACK_PX = 2
_REACH = 5  # times the slack


def locate_joins(reference: Grey, moving: Grey, transform: Transform, step: float) -> tuple[Join, ...]:
    """Each within a few times its slack of where it was. `step` is the finest useful pixel, in moving pixels."""
    joins = list(transform.joins)
    for index in range(len(joins)):
        while True:
            coarseness = max(1, 2 * _REACH * joins[index].slack / (_WIDEST * step))
            slack = joins[index].slack
            joins[index] = _located(reference, moving, replace(transform, joins=tuple(joins)), index, coarseness * step)
            if coarseness < 1.5 or joins[index].slack > slack / 2:
                break
    return tuple(joins)


def _located(reference: Grey, moving: Grey, transform: Transform, index: int, step: float) -> Join:
    """The posterior mean of a straight change point, with three of its standard deviations as the slack."""
    join = transform.joins[index]
    ends = segment(transform.joins, index, moving.box)
    if ends is None:
        return join
    normal = join.line[:2]
    length = np.linalg.norm(ends[1] - ends[0])
    count = int(np.clip(length / (_LENGTH * step), 2, _PATCHES))
    fractions = (np.arange(count) + 0.5) / count
    centres = ends[0] + fractions[:, None] * (ends[1] - ends[0])
    width = 2 * int(max(8, _REACH * join.slack / step))
    axes = np.broadcast_to(step * np.column_stack([(ends[1] - ends[0]) / length, normal]), (count, 2, 2))
    shape = _LENGTH + 2 * BORDER, width + 2 * BORDER
    seen = edge_directions(moving.sample(centres, axes, shape)).conj()
    near, far = (
        (seen * edge_directions(_as_piece_shows(reference, transform, centres, side * normal, axes, shape))).real
        for side in (-step, step)
    )
    gains = np.pad((near - far).sum(axis=1).cumsum(axis=1), [(0, 0), (1, 0)])

    candidates = np.linspace(0, width, _CANDIDATES)
    first, last = np.meshgrid(candidates, candidates, indexing="ij")
    columns = np.rint(first[..., None] + fractions * (last - first)[..., None]).astype(int)
    scores = gains[np.arange(count), columns].sum(axis=2)
    agreement = max(0, (far.sum() + scores.max()) / far.size)
    likelihood = np.exp((scores - scores.max()) * 2 * agreement / (_CORRELATED_PX * np.var(near - far) + 1e-9))
    means = np.array([np.average(end, weights=likelihood) for end in (first, last)])
    spread = max(
        np.average((end - mean) ** 2, weights=likelihood) for end, mean in zip((first, last), means, strict=True)
    )
    line = line_through(*(ends + np.outer(step * (means - width / 2), normal)))
    slack = step * np.clip(3 * np.sqrt(spread), _LEAST_SLACK_PX, width / 2)
    return Join(line * np.sign(line[:2] @ normal), join.piece, float(slack))


def _as_piece_shows(
    reference: Grey,
    transform: Transform,
    centres: np.ndarray,
    aside: np.ndarray,
    axes: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """The reference at patches of the moving image, each by the map of the piece that lies a little `aside` of it."""
    reach = np.array(shape) / 3
    steps = (axes * reach).transpose(2, 0, 1)
    probes = np.array([centres, *(centres + steps), *(centres - steps)])
    numbers = piece_of(transform.joins, centres + aside)
    places = np.empty_like(probes)
    for number in np.unique(numbers):
        places[:, numbers == number] = transform.pieces[number].backward(probes[:, numbers == number])
    return reference.sample(places[0], (places[1:3] - places[3:]).transpose(1, 2, 0) / (2 * reach), shape)
