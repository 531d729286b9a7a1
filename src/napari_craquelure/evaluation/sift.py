"""The usual baseline: OpenCV's SIFT, mutual nearest neighbours, and a homography by MAGSAC++."""

import cv2
import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.transform import Transform, scaling
from napari_craquelure.imaging.display import default_limits, to_eight_bits
from napari_craquelure.io.images import ImageLike, as_image

_FEWEST_INLIERS = 15
_MOST_PIXELS = 60_000_000  # SIFT needs about 250 bytes for each


def register_with_sift(reference: ImageLike, moving: ImageLike, longest: int | None = None) -> Transform:
    """`longest` shrinks both images to at most that many pixels first."""
    (here, first, first_step), (there, second, second_step) = (
        _features(image, longest) for image in (reference, moving)
    )
    matches = cv2.BFMatcher(cv2.NORM_L2, crossCheck=True).match(second, first) if len(here) and len(there) else []
    if len(matches) >= _FEWEST_INLIERS:
        moving_points = there[[m.queryIdx for m in matches]]
        reference_points = here[[m.trainIdx for m in matches]]
        matrix, inliers = cv2.findHomography(moving_points, reference_points, cv2.USAC_MAGSAC, 5.0, maxIters=20_000)
        if matrix is not None and inliers.sum() >= _FEWEST_INLIERS and np.linalg.det(matrix):
            matrix *= np.sign(matrix[2] @ [*np.median(moving_points[inliers.ravel() > 0], axis=0), 1])
            return Transform(scaling(second_step) @ np.linalg.inv(matrix) @ scaling(1 / first_step))
    raise RegistrationError("SIFT found no alignment.")


def _features(image: ImageLike, longest: int | None) -> tuple[np.ndarray, np.ndarray, float]:
    image = as_image(image)
    pixels = to_eight_bits(np.asarray(image), default_limits(image))
    step = max(1, max(image.size) / (longest or np.inf), np.sqrt(np.prod(image.size) / _MOST_PIXELS))
    if step > 1:
        pixels = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    if image.rgb:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    elif image.is_cube:
        pixels = pixels.mean(axis=2).astype(np.uint8)
    keypoints, descriptors = cv2.SIFT.create(8000, contrastThreshold=0.01).detectAndCompute(pixels, None)
    return np.array([keypoint.pt[::-1] for keypoint in keypoints]), descriptors, step
