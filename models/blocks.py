"""Train the linear classifier that tells one woodblock from a close copy: python -m models.blocks"""

import json

import numpy as np
from scipy.optimize import minimize

from napari_craquelure.io.images import as_image
from napari_craquelure.prints.blocks import SHIPPED_CLASSIFIER, pair_features
from napari_craquelure.prints.impressions import Impression, match_impressions, warp_ink
from napari_craquelure.synthetic.woodcuts import two_prints

PAIRS = 300
_PENALTY = 0.5


def main() -> None:
    rng = np.random.default_rng(1000)
    examples = []
    answers = []
    for one_block in np.arange(PAIRS) % 2 == 0:
        first, second = (Impression.of(as_image(scan)) for scan in two_prints(one_block, rng))
        if match := match_impressions(first, second):
            examples.append(pair_features(match, first.ink, warp_ink(match, second.ink, first.ink.shape)))
            answers.append(1 if one_block else -1)
    values = np.array([list(example.values()) for example in examples])
    mean = values.mean(axis=0)
    spread = values.std(axis=0)

    def logistic_loss(weights: np.ndarray) -> float:
        margins = answers * ((values - mean) / spread @ weights[1:] + weights[0])
        return np.logaddexp(0, -margins).sum() + _PENALTY * weights[1:] @ weights[1:]

    bias, *weights = minimize(logistic_loss, np.zeros(1 + len(mean))).x
    plain = {"bias": bias - weights @ (mean / spread)} | dict(zip(examples[0], weights / spread, strict=True))
    SHIPPED_CLASSIFIER.write_text(json.dumps({name: round(value, 3) for name, value in plain.items()}, indent=2) + "\n")


if __name__ == "__main__":
    main()
