"""One block or a close copy? Logistic regression decides, which `models.blocks` trains on generated woodcuts."""

import json
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from napari_craquelure.collection.rigid import RigidMatch
from napari_craquelure.geometry.voting import independent_votes

SHIPPED_CLASSIFIER = Path(__file__).with_name("blocks.json")
_PATCH = 13  # px
_SHIFTS = list(product(range(-2, 3), repeat=2))


def only_in(ink: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Ink that has none of the other's within a pixel: a fatter line doesn't count."""
    near = cv2.dilate(np.nan_to_num(other, nan=2), np.ones((3, 3), np.uint8))
    return np.asarray((np.nan_to_num(ink).clip(max=1) - 1.3 * near).clip(0))


def pair_features(match: RigidMatch, first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Of two impressions, with the second's ink warped onto the first's."""
    keypoints = match.query.places[:, 0] == match.query_level
    cells = independent_votes(match.query.places[keypoints, 1:].astype(float))
    shared = np.isfinite(first + second)
    first, second = (np.where(shared, ink, 0) for ink in (first, second))
    lines = [ink - cv2.GaussianBlur(ink, (0, 0), 2.5) for ink in (first, second)]
    inner = cv2.erode(shared.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
    fits = [cv2.blur(lines[0] * np.roll(lines[1], shift, (0, 1)), (_PATCH, _PATCH))[inner] for shift in _SHIFTS]
    in_place = fits[len(fits) // 2].sum()
    energy = np.prod([np.linalg.norm(one[inner]) for one in lines])
    differences = [only_in(one, other).sum() / max(1, one.sum()) for one, other in ((first, second), (second, first))]
    return {
        "count": match.putative / max(1, int(keypoints.sum())),
        "consistency": len(match.matches) / match.putative,
        "density": match.independent_inliers / max(1, cells),
        "spread": match.agreement,
        # Wear and inking take away from one impression. Only another block adds lines to both.
        "difference": float(np.sqrt(min(differences))),
        "correlation": float(in_place / (energy + 1e-6)),
        # Poor printing lowers the correlation too. But only a copy's lines fit better when each is moved a little.
        "in place": float(in_place / (np.max(fits, axis=0).sum() + 1e-6)),
    }


def same_block_probability(match: RigidMatch, first: np.ndarray, second: np.ndarray) -> float:
    if np.linalg.det(match.transform.matrix) < 0:  # a print that is traced onto a new block comes out reversed
        return 0.0
    weights = _weights()
    features = pair_features(match, first, second)
    return float(expit(weights["bias"] + sum(weights[name] * value for name, value in features.items())))


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads(SHIPPED_CLASSIFIER.read_text("utf-8")))
