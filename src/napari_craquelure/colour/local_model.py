"""A gain and an offset for each pixel and channel, which take the source toward a guidance image."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree

from napari_craquelure.imaging.preview import resized

GAINS = 0.4, 4.0
_LOCAL = 0.25  # the weights of the two constraints
_NON_LOCAL = 3.0
_FAINTEST_EDGE = 0.003  # in hundreds of CIELAB units, as all colours here
_FLAT = 0.002  # is added to each contrast
_UPSAMPLING_RANGE = 0.04  # the difference in colour at which a coarse pixel counts a quarter
_GAIN_PULL = np.array([0.3, 0.003, 0.003], "f4")  # toward the guidance's contrast, which matters most in lightness
_GAIN_SMOOTHNESS = 0.1
_MOST_VIVID = np.array([GAINS[1], 1, 1], "f4")  # a mottled guidance is no reason to spread the hues of like pixels
_NON_LOCAL_NEIGHBOURS = 6
_STEPS = 60


@dataclass(frozen=True, eq=False)
class LocalModel:
    gain: np.ndarray  # (H, W, 3)
    offset: np.ndarray

    @classmethod
    def reinhard(cls, source: np.ndarray, reference: np.ndarray) -> LocalModel:
        """Reinhard's transfer, which gives the (N, 3) source colours the mean and the spread of the reference's."""
        gain = np.minimum((reference.std(axis=0) + 1e-3) / (source.std(axis=0) + 1e-3), GAINS[1])
        return cls(gain[None, None], (reference.mean(axis=0) - gain * source.mean(axis=0))[None, None])

    def __call__(self, lab: np.ndarray) -> np.ndarray:
        return np.asarray(self.gain * lab + self.offset, np.float32)

    def faded(self, share: float) -> LocalModel:
        return LocalModel(1 + share * (self.gain - 1), share * self.offset)

    def upsampled(self, coarse: np.ndarray, fine: np.ndarray) -> LocalModel:
        """Joint bilateral upsampling (Kopf et al., 2007), from one size of the source to a larger one."""
        size = fine.shape[:2]
        total = np.zeros((*size, 6), np.float32)
        weights = np.zeros((*size, 1), np.float32)
        padded = np.pad(np.dstack([self.gain, self.offset, coarse]), [(1, 1), (1, 1), (0, 0)], mode="edge")
        rows, columns = (
            (np.arange(many) + 0.5) * few / many - 0.5 for many, few in zip(size, coarse.shape, strict=False)
        )
        for down in (np.rint(rows).astype(int) + step for step in (-1, 0, 1)):
            for across in (np.rint(columns).astype(int) + step for step in (-1, 0, 1)):
                near = padded[down + 1][:, across + 1]
                apart = np.add.outer((down - rows) ** 2, (across - columns) ** 2).astype(np.float32)
                unlike = np.square(near[..., 6:] - fine).sum(axis=2) / _UPSAMPLING_RANGE**2
                weight = (np.exp(-2 * apart) / (1 + unlike) ** 2)[..., None]
                total += weight * near[..., :6]
                weights += weight
        return LocalModel(*np.dsplit(total / weights, 2))


def solve(
    source: np.ndarray, guidance: np.ndarray, data_weights: np.ndarray, semantics: np.ndarray, start: LocalModel
) -> LocalModel:
    """The least-squares model under two constraints: neighbours change alike unless an edge parts them (local),
    and so do pixels of one colour that show the same, however far apart (non-local).

    `data_weights` (H, W) weighs the guidance. `semantics` (H, W, C) describe what each pixel shows.
    """
    size = source.shape[:2]
    original = source.reshape(-1, 3)
    local = _LOCAL * _laplacian(*_neighbours(source), len(original))
    non_local = _NON_LOCAL * _laplacian(*_non_local_neighbours(source, semantics), len(original))
    on_result = non_local + sparse.diags_array(data_weights.ravel())
    centre = original.mean(axis=0)
    prior = _contrast_ratio(source, guidance, data_weights)
    colours = original - centre
    pull = _GAIN_PULL * np.sqrt(data_weights.mean())

    def energy_gradient(unknowns: np.ndarray) -> np.ndarray:
        gains, offsets = unknowns.reshape(2, -1, 3)
        results = on_result @ (gains * colours + offsets)
        return np.concatenate(
            [results * colours + _GAIN_SMOOTHNESS * (local @ gains) + pull * gains, results + local @ offsets]
        )

    own = on_result.diagonal()[:, None]
    linked = local.diagonal()[:, None] + np.float32(1e-6)
    diagonal = np.concatenate([own * colours**2 + _GAIN_SMOOTHNESS * linked + pull, np.tile(own + linked, 3)]).ravel()
    wanted = data_weights.reshape(-1, 1) * guidance.reshape(-1, 3) + non_local @ (
        np.minimum(prior, _MOST_VIVID) * colours
    )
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


def _contrast_ratio(source: np.ndarray, guidance: np.ndarray, data_weights: np.ndarray) -> np.ndarray:
    """The gain that keeps the guidance's contrast. Least squares alone would flatten whatever doesn't match exactly."""
    side = max(3, max(source.shape) // 8) | 1
    weights = np.dstack([(data_weights > 0) + np.float32(1e-6)] * 3)

    def contrast(colours: np.ndarray) -> np.ndarray:
        around = cv2.blur(weights * colours, (side, side)) / cv2.blur(weights, (side, side))
        return np.asarray(np.average(np.abs(colours - around), (0, 1), weights) + _FLAT)

    return np.asarray((contrast(guidance) / contrast(source)).clip(*GAINS), np.float32)


def _neighbours(source: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers = np.arange(source[..., 0].size).reshape(source.shape[:2])
    one = np.append(numbers[1:], numbers[:, 1:])
    other = np.append(numbers[:-1], numbers[:, :-1])
    contrast = np.linalg.norm(source.reshape(-1, 3)[one] - source.reshape(-1, 3)[other], axis=1)
    return one, other, 1 / (contrast**1.2 + _FAINTEST_EDGE**1.2)


def _non_local_neighbours(source: np.ndarray, semantics: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Searched in random pools, or a pixel's nearest would all be the ones next to it."""
    points = np.dstack([source, semantics]).reshape(source[..., 0].size, -1)
    order = np.random.default_rng(0).permutation(len(points))
    links = []
    for pool in np.array_split(order, max(1, len(points) // 2000)):
        count = min(_NON_LOCAL_NEIGHBOURS, len(pool) - 1)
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
