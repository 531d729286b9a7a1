"""Similarities, affine maps and homographies from matches."""

import cv2
import numpy as np

from napari_craquelure.geometry.choices import Estimator, Model
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.tiles import Box

PARAMETERS: dict[Model, int] = {"similarity": 4, "affine": 6, "homography": 8, "spline": 8}
_METHODS: dict[Estimator, int] = {
    "magsac++": cv2.USAC_MAGSAC,
    "gc-ransac": cv2.USAC_ACCURATE,
    "usac": cv2.USAC_DEFAULT,
    "ransac": cv2.RANSAC,
}
# Two shifts, scale and turn; stretch and shear; two tilts. Each model uses the first few.
_GENERATORS = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
        [[0, -1, 0], [1, 0, 0], [0, 0, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    ],
    float,
)
# Photographs of paintings are seldom stretched or tilted by more than a few per cent. Knowing that keeps a fit to
# one corner from running wild elsewhere, and it has no say once the matches are spread out.
PRIOR_DEVIATIONS = np.array([1e3] * 4 + [0.03] * 2 + [0.02] * 2)


def fit_matrix(matches: Matches, weights: np.ndarray, model: Model, box: Box) -> np.ndarray:
    """The reference-to-moving matrix by weighted least squares, for use over `box` of the reference."""
    target = project(to_unit(box), matches.reference)
    rough = _similarity(matches.moving, target, weights / matches.uncertainty**2)
    source = project(rough, matches.moving)
    count = PARAMETERS[model]
    whitening = matches.whitening * (max(box.shape) / 2 * np.sqrt(weights))[:, None, None]
    design = (whitening @ motions(source, target)[..., :count]).reshape(-1, count)
    wanted = (whitening @ (target - source)[..., None]).ravel()
    amounts = np.linalg.solve(design.T @ design + np.diag(PRIOR_DEVIATIONS[:count] ** -2), design.T @ wanted)
    return np.asarray(np.linalg.inv(generated(amounts) @ rough) @ to_unit(box))


def to_unit(box: Box) -> np.ndarray:
    """The (3, 3) matrix after which the longer side of the box runs from -1 to 1."""
    half = max(box.shape) / 2
    return affine(np.eye(2) / half, -box.centre / half)


def motions(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(N, 2, 8): how each generator moves points on their way to `target`, as in the direct linear transform."""
    pushed = np.column_stack([source, np.ones(len(source))]) @ _GENERATORS.transpose(2, 1, 0).reshape(3, -1)
    pushed = pushed.reshape(-1, 3, len(_GENERATORS))
    return np.asarray(pushed[:, :2] - target[..., None] * pushed[:, 2:])


def generated(amounts: np.ndarray) -> np.ndarray:
    """The (3, 3) matrix with these amounts of the first few generators."""
    return np.asarray(np.eye(3) + np.tensordot(amounts, _GENERATORS[: len(amounts)], 1))


def _similarity(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mirrored only if that fits better (Umeyama, 1991)."""
    source_mean, target_mean = (np.average(points, axis=0, weights=weights) for points in (source, target))
    weighted = (source - source_mean) * weights[:, None]
    left, strengths, right = np.linalg.svd((target - target_mean).T @ weighted)
    if strengths[1] < 1e-9 * strengths[0]:  # points on a line say nothing about a mirror
        left[:, 1] *= np.sign(np.linalg.det(left @ right))
    linear = left @ right * strengths.sum() / np.sum(weighted * (source - source_mean))
    return affine(linear, target_mean - linear @ source_mean)


def homography_inliers(matches: Matches, estimator: Estimator, threshold: float) -> np.ndarray:
    """Which matches one homography explains to within `threshold` reference pixels."""
    # OpenCV's estimators reject mirror images, so they get the matches after a rough alignment.
    moving = project(_similarity(matches.moving, matches.reference, np.ones(len(matches))), matches.moving)
    _, inliers = cv2.findHomography(moving, matches.reference, _METHODS[estimator], threshold, maxIters=500)
    return np.zeros(len(matches), bool) if inliers is None else inliers.ravel().astype(bool)
