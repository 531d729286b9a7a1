"""A gain and an offset for each pixel and channel, which take the source toward a guidance image."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree

from napari_craquelure.imaging.preview import resized

GAINS = 0.4, 4.0
_LOCAL, _NON_LOCAL = 0.25, 3.0
_FAINTEST_EDGE, _FLAT = 0.003, 0.002  # in hundreds of CIELAB units, as all colours here
_GAIN_PULL = np.array([0.3, 0.003, 0.003], "f4")  # toward the guidance's contrast, which matters most in lightness
_GAIN_SMOOTHNESS = 0.1
_MOST_VIVID = np.array([GAINS[1], 1, 1], "f4")  # a mottled guidance is no reason to spread lookalikes' hues
_LOOKALIKES = 6
_STEPS = 60


@dataclass(frozen=True, eq=False)
class LocalModel:
    gain: np.ndarray  # (H, W, 3)
    offset: np.ndarray

    @classmethod
    def overall(cls, source: np.ndarray, reference: np.ndarray) -> "LocalModel":
        """Reinhard's transfer, which gives the (N, 3) source colours the mean and the spread of the reference's."""
        gain = np.minimum((reference.std(axis=0) + 1e-3) / (source.std(axis=0) + 1e-3), GAINS[1])
        return cls(gain[None, None], (reference.mean(axis=0) - gain * source.mean(axis=0))[None, None])

    def __call__(self, lab: np.ndarray) -> np.ndarray:
        return np.asarray(self.gain * lab + self.offset, np.float32)

    def faded(self, share: float) -> "LocalModel":
        return LocalModel(1 + share * (self.gain - 1), share * self.offset)

    def enlarged(self, coarse: np.ndarray, fine: np.ndarray) -> "LocalModel":
        """From one size of the source to a larger one. Each pixel follows the coarse ones near it that it resembles."""
        size, total, weights = fine.shape[:2], np.zeros((*fine.shape[:2], 6), np.float32), np.float32(0)
        padded = np.pad(np.dstack([self.gain, self.offset, coarse]), [(1, 1), (1, 1), (0, 0)], mode="edge")
        rows, columns = (
            (np.arange(many) + 0.5) * few / many - 0.5 for many, few in zip(size, coarse.shape, strict=False)
        )
        for down in (np.rint(rows).astype(int) + step for step in (-1, 0, 1)):
            for across in (np.rint(columns).astype(int) + step for step in (-1, 0, 1)):
                near = padded[down + 1][:, across + 1]
                apart = np.add.outer((down - rows) ** 2, (across - columns) ** 2).astype(np.float32)
                weight = (np.exp(-2 * apart) / (1 + np.square(near[..., 6:] - fine).sum(axis=2) / 0.04**2) ** 2)[
                    ..., None
                ]
                total, weights = total + weight * near[..., :6], weights + weight
        return LocalModel(*np.dsplit(total / weights, 2))


def solve(
    source: np.ndarray, guidance: np.ndarray, trust: np.ndarray, kinds: np.ndarray, start: LocalModel
) -> LocalModel:
    """The least-squares model under two constraints: neighbours change alike unless an edge parts them (local),
    and so do pixels of one colour and one kind, however far apart (non-local).

    `trust` (H, W) weighs the guidance. `kinds` (H, W, C) describe what each pixel shows.
    """
    size, original = source.shape[:2], source.reshape(-1, 3)
    local = _LOCAL * _laplacian(*_neighbours(source), len(original))
    non_local = _NON_LOCAL * _laplacian(*_lookalikes(source, kinds), len(original))
    on_result = non_local + sparse.diags_array(trust.ravel())
    centre, prior = original.mean(axis=0), _contrast_ratio(source, guidance, trust)
    colours, pull = original - centre, _GAIN_PULL * np.sqrt(trust.mean())

    def energy_gradient(unknowns: np.ndarray) -> np.ndarray:
        gains, offsets = unknowns.reshape(2, -1, 3)
        results = on_result @ (gains * colours + offsets)
        return np.concatenate(
            [results * colours + _GAIN_SMOOTHNESS * (local @ gains) + pull * gains, results + local @ offsets]
        )

    own, linked = on_result.diagonal()[:, None], local.diagonal()[:, None] + np.float32(1e-6)
    diagonal = np.concatenate([own * colours**2 + _GAIN_SMOOTHNESS * linked + pull, np.tile(own + linked, 3)]).ravel()
    wanted = trust.reshape(-1, 1) * guidance.reshape(-1, 3) + non_local @ (np.minimum(prior, _MOST_VIVID) * colours)
    first_gain, first_offset = (resized(one, size).reshape(-1, 3) for one in (start.gain, start.offset))
    solution, _ = cg(
        LinearOperator((len(diagonal),) * 2, energy_gradient, dtype=np.float32),
        np.concatenate([wanted * colours + pull * prior, wanted]).ravel(),
        np.concatenate([first_gain, first_offset + first_gain * centre]).ravel(),
        maxiter=int(_STEPS * max(1, 300 / max(size))),
        M=sparse.diags_array(1 / diagonal),
    )
    gains, offsets = solution.reshape(2, *size, 3)
    kept = gains.clip(*GAINS)
    return LocalModel(kept, offsets - gains * centre + (gains - kept) * source)


def _contrast_ratio(source: np.ndarray, guidance: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The gain that keeps the guidance's contrast. Least squares alone would flatten whatever doesn't match exactly."""
    side, weights = max(3, max(source.shape) // 8) | 1, np.dstack([(trust > 0) + np.float32(1e-6)] * 3)

    def contrast(colours: np.ndarray) -> np.ndarray:
        around = cv2.blur(weights * colours, (side, side)) / cv2.blur(weights, (side, side))
        return np.asarray(np.average(np.abs(colours - around), (0, 1), weights) + _FLAT)

    return np.asarray((contrast(guidance) / contrast(source)).clip(*GAINS), np.float32)


def _neighbours(source: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers = np.arange(source[..., 0].size).reshape(source.shape[:2])
    one, other = np.append(numbers[1:], numbers[:, 1:]), np.append(numbers[:-1], numbers[:, :-1])
    contrast = np.linalg.norm(source.reshape(-1, 3)[one] - source.reshape(-1, 3)[other], axis=1)
    return one, other, 1 / (contrast**1.2 + _FAINTEST_EDGE**1.2)


def _lookalikes(source: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Searched in random pools, or a pixel's lookalikes would all be the ones next to it."""
    points = np.dstack([source, kinds]).reshape(source[..., 0].size, -1)
    order = np.random.default_rng(0).permutation(len(points))
    links = []
    for pool in np.array_split(order, max(1, len(points) // 2000)):
        count = min(_LOOKALIKES, len(pool) - 1)
        distances, others = KDTree(points[pool]).query(points[pool], range(2, count + 2), eps=1)
        links.append(
            (np.repeat(pool, count), pool[others].ravel(), np.exp(-np.square(distances.ravel() / 0.05)) / count)
        )
    one, other, weights = map(np.concatenate, zip(*links, strict=True))
    return one, other, weights


def _laplacian(one: np.ndarray, other: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_array:
    links = sparse.csr_array((weights.astype(np.float32), (one, other)), (count, count))
    links = links + links.T
    return sparse.diags_array(links.sum(axis=1)) - links
