"""Tell a copy from the painting itself: outlines agree, but not the brushwork or the cracks."""

from collections.abc import Iterator

import numpy as np

from napari_craquelure.features.keypoints import Detector
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.quality import Doubt
from napari_craquelure.registration.refine.alignment import Alignment
from napari_craquelure.registration.refine.blocks import aligned_windows, upright_windows

_FEWEST_FINE_WINDOWS = 6
_LITTLE_AGREES, _FALLEN = 0.15, 0.75  # of the finest windows; and of the share that agrees at the best level
_MUCH_AGREES = 0.1  # of the windows of the best level
_LOOSE_PX = 0.75
_SURE_CRACK = 0.8
_CRACKED_SHARE = 0.015
_CRACK_WINDOW, _CRACK_WINDOWS = 96, 3  # px, and how many along each side of the overlap


def signs_of_a_copy(reference: Grey, moving: Grey, alignment: Alignment, detector: Detector) -> Iterator[Doubt]:
    if _only_outlines_agree(alignment):
        yield Doubt(
            "copy",
            "Aligned by composition only: outlines agree roughly, but fine detail doesn't, "
            "as in a copy, a relief seen from another place, or a very faint image.",
        )
    elif _cracks_differ(reference, moving, alignment, detector):
        yield Doubt(
            "copy", "Aligned by composition only: the cracks differ, as they would in a copy or another version."
        )
    elif all(len(found.confirming(alignment.transform)) < _FEWEST_FINE_WINDOWS for found in alignment.fine_levels):
        yield Doubt(
            "copy", "Aligned by composition only: the fine detail doesn't match, as in a copy or a blurred image."
        )


def _only_outlines_agree(alignment: Alignment) -> bool:
    """The same paint gains from a closer look, or at least fits tightly where it does match. A copy does neither."""
    fit = alignment.fit
    shares = [
        len(found.confirming(fit.transform)) / max(1, found.windows.is_filled.sum()) for found in alignment.levels
    ]
    if shares[-1] > min(_LITTLE_AGREES, _FALLEN * max(shares)):
        return False
    if fit.transform.spline is None and max(shares) < _MUCH_AGREES:
        return False  # faint at every size, and flat, as a cradled X-ray is
    return bool(
        np.median(np.hypot(fit.deviation(fit.matches.reference), fit.misfit)) > _LOOSE_PX * alignment.finest.step
    )


def _cracks_differ(reference: Grey, moving: Grey, alignment: Alignment, detector: Detector) -> bool:
    """Whether both images show clear cracks in the same places, and they are not the same cracks."""
    overlap = alignment.transform.overlap(reference.box, moving.box)
    fractions = (np.indices((_CRACK_WINDOWS,) * 2).reshape(2, -1).T + 1) / (_CRACK_WINDOWS + 1)
    centres = overlap.origin + fractions * overlap.shape
    step = alignment.finest.step
    pair = (
        upright_windows(reference, centres, step, _CRACK_WINDOW),
        aligned_windows(moving, alignment.transform, centres, step, _CRACK_WINDOW),
    )
    first, second = (
        detector.cracks(windows, grey.tonal_range).reshape(len(windows), -1)
        for windows, grey in zip(pair, (reference, moving), strict=True)
    )
    cracked = np.minimum(*((likelihood > _SURE_CRACK).mean(axis=1) for likelihood in (first, second))) > _CRACKED_SHARE
    likeness = [np.corrcoef(one**3, other**3)[0, 1] for one, other in zip(first[cracked], second[cracked], strict=True)]
    return len(likeness) >= 4 and np.percentile(likeness, 75) < 0.15
