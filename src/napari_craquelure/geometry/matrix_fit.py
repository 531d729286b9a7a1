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
_PRIOR_WEIGHTS = np.array([1e-3] * 4 + [1 / 0.03] * 2 + [1 / 0.02] * 2)


def fit_matrix(matches: Matches, weights: np.ndarray, model: Model, box: Box) -> np.ndarray:
    """The reference-to-moving matrix by weighted least squares, for use over `box` of the reference."""
    half = max(box.shape) / 2
    to_unit = affine(np.eye(2) / half, -box.centre / half)
    target = project(to_unit, matches.reference)
    rough = _similarity(matches.moving, target, weights / matches.uncertainty**2)
    source = project(rough, matches.moving)
    generators = _GENERATORS[: PARAMETERS[model]]
    pushed = np.einsum("gij,nj->nig", generators, np.column_stack([source, np.ones(len(source))]))
    whitening = matches.whitening * (half * np.sqrt(weights))[:, None, None]
    design = (whitening @ (pushed[:, :2] - target[..., None] * pushed[:, 2:])).reshape(-1, len(generators))
    wanted = (whitening @ (target - source)[..., None]).ravel()
    prior = np.diag(_PRIOR_WEIGHTS[: len(generators)] ** 2)
    amounts = np.linalg.solve(design.T @ design + prior, design.T @ wanted)
    return np.asarray(np.linalg.inv((np.eye(3) + np.tensordot(amounts, generators, 1)) @ rough) @ to_unit)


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
