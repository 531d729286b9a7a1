"""What the images themselves say against an alignment."""

from collections.abc import Iterator

import numpy as np

from napari_craquelure.features.keypoints import Detector
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.joins import find_join
from napari_craquelure.registration.refinement import Alignment
from napari_craquelure.registration.windows import window_pairs

_FEWEST_FINE_WINDOWS = 6
_SURE_CRACK, _CRACKED_SHARE = 0.8, 0.015
_CRACK_WINDOW, _CRACK_WINDOWS = 96, 3  # px, and how many along each side of the overlap


def doubts_about(reference: Grey, moving: Grey, alignment: Alignment, detector: Detector) -> Iterator[str]:
    finest = alignment.surveys[-1]
    if _cracks_differ(reference, moving, alignment, detector):
        yield "Aligned by composition only: the cracks differ, as they would in a copy or another version."
    elif not any(
        level.step < 3 * finest.step and level.confirms(alignment.transform).sum() >= _FEWEST_FINE_WINDOWS
        for level in alignment.surveys
    ):
        yield "Aligned by composition only: the fine detail doesn't match, as in a copy or a blurred image."
    if (spot := find_join(alignment)) is not None:
        place = f"Near row {spot[0]:.0f}, column {spot[1]:.0f}"
        yield f"{place} the images jump against each other, as at a join of planks or of X-ray plates."


def _cracks_differ(reference: Grey, moving: Grey, alignment: Alignment, detector: Detector) -> bool:
    """Whether both images show clear cracks in the same places, and they are not the same cracks."""
    overlap = alignment.transform.overlap(reference.box, moving.box)
    fractions = (np.indices((_CRACK_WINDOWS,) * 2).reshape(2, -1).T + 1) / (_CRACK_WINDOWS + 1)
    centres = overlap.origin + fractions * overlap.shape
    pair = window_pairs(reference, moving, alignment.transform, centres, alignment.surveys[-1].step, _CRACK_WINDOW)
    first, second = (
        detector.cracks(windows, grey.tonal_range).reshape(len(windows), -1)
        for windows, grey in zip(pair, (reference, moving), strict=True)
    )
    cracked = np.minimum(*((likelihood > _SURE_CRACK).mean(axis=1) for likelihood in (first, second))) > _CRACKED_SHARE
    likeness = [np.corrcoef(one**3, other**3)[0, 1] for one, other in zip(first[cracked], second[cracked], strict=True)]
    return len(likeness) >= 4 and np.percentile(likeness, 75) < 0.15
