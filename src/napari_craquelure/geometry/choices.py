"""The names that users choose from. They are apart from the fits so that listing them loads no OpenCV."""

from typing import Literal

Model = Literal["spline", "homography", "affine", "similarity"]
Estimator = Literal["magsac++", "gc-ransac", "usac", "ransac"]
Resolution = Literal["reference", "moving"]
