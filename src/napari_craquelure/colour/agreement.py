"""How much of a change two images need to agree in their colours."""

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.colour.working_image import WorkingImage
from napari_craquelure.imaging.preview import fitted, resized

_SIDE = 100  # px, at which colours are sampled
_NEAR = 0.002  # of a palette: a colour is in it if this much lies close by
_AGREED = 0.015  # in hundreds of CIELAB units. Two halves of one photograph differ by up to about this.
_SHARES = np.linspace(0, 1, 11)


def needed_share(source: WorkingImage, changed: np.ndarray, reference: WorkingImage) -> float:
    """The least share of the change to the CIELAB values `changed` after which the two palettes agree.

    Matches between unlike things ask for large changes even if the images were taken in one light. What lies beyond
    this share would only swap one of the painting's colours for another.
    """
    before, after = (_samples(lab, source.used) for lab in (source.lab, changed))
    theirs = _samples(reference.lab, reference.used)
    gaps = np.array([_gap(before + share * (after - before), theirs) for share in _SHARES])
    return float(_SHARES[np.argmax(gaps <= max(_AGREED, gaps.min()))])


def _samples(lab: np.ndarray, used: np.ndarray) -> np.ndarray:
    size = fitted(used.shape, min(_SIDE, max(used.shape)))
    shares = resized(used.astype(np.float32), size)
    kept = shares > 0.5 * shares.max()
    return np.asarray(resized(lab * used[..., None], size)[kept] / shares[kept, None])


def _gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How much further a typical colour of either lies from the other's palette than from its own."""
    return max(_distance(one, other) - _distance(one, one) for one, other in ((ours, theirs), (theirs, ours)))


def _distance(colours: np.ndarray, palette: np.ndarray) -> float:
    rank = min(len(palette), max(2, round(_NEAR * len(palette))))
    return float(np.median(KDTree(palette).query(colours[::5], [rank])[0]))
