"""The doubts that follow from the error bound: how much of the painting is not verified, where, and why."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.quality import TOLERANCE_PX, Doubt, DoubtKind, Quality

# The share of the painting that may lie beyond the tolerance, for each group of causes.
# Less is let pass where something speaks against the alignment than where nothing speaks at all.
_LIMITS: list[tuple[float, list[Cause]]] = [
    (0.02, [Cause.CONTRADICTED, Cause.LOOP, Cause.MODEL]),
    (0.06, [Cause.SILENT]),
    (0.15, [cause for cause in Cause if cause != Cause.OFF_THE_PAINTING]),
]
_WORDS: dict[Cause, tuple[DoubtKind, str]] = {
    Cause.CONTRADICTED: (
        "contradicted",
        "matches up to {off} from where it is put: something lies at another depth there, or was moved or repainted",
    ),
    Cause.LOOP: ("loop", "lands up to {off} away if it is aligned by way of another image, so one of them is wrong"),
    Cause.MODEL: ("model", "is up to {off} off, as the chosen model can't follow it. Use the spline model"),
    Cause.SILENT: ("silent", "shows clear detail in both images that doesn't match, and may be far off"),
    Cause.UNEVEN: (
        "uneven",
        "fits no smooth surface closely, and may be {off} off, as in a relief seen from another place",
    ),
    Cause.UNVERIFIED: ("unverified", "is unverified, as there is too little to compare, and may be {off} off"),
}
_COMPASS = [["top left", "top", "top right"], ["left", "middle", "right"], ["bottom left", "bottom", "bottom right"]]


def judged(quality: Quality, bound: BoundMap, pixel: float) -> Quality:
    """With the figures and doubts of this bound. `pixel` is one of the coarser image, in reference pixels."""
    painting = bound.painting if bound.painting.any() else ~bound.painting
    radii = bound.radii / pixel
    is_wide = painting & (radii > TOLERANCE_PX)
    shares = np.bincount(bound.causes[is_wide], minlength=len(Cause)) / painting.sum()
    causes = dict.fromkeys(
        cause for limit, group in _LIMITS if shares[group].sum() > limit for cause in _main(shares, group)
    )

    def doubt(cause: Cause) -> Doubt:
        (kind, words) = _WORDS[cause]
        cells = is_wide & (bound.causes == cause)
        patches, _ = ndimage.label(cells)
        largest = patches == np.bincount(patches[cells]).argmax()
        row, column = (3 * np.argwhere(largest).mean(axis=0) / cells.shape).astype(int)
        where = f", most of all at the {_COMPASS[row][column]}," if shares[cause] < 0.5 else ""
        message = words.format(off=f"{np.percentile(radii[cells], 90):.0f} px")
        return Doubt(kind, f"{100 * shares[cause]:.0f} % of the painting{where} {message}.", bound.box_around(largest))

    area_kinds = {kind for kind, _ in _WORDS.values()}
    standing = [doubt for doubt in quality.doubts if doubt.kind not in area_kinds]
    median, p95 = np.percentile(radii[painting], [50, 95]).tolist()
    return replace(
        quality,
        doubts=(*standing, *map(doubt, causes)),
        median_bound_px=median,
        p95_bound_px=p95,
        coverage=float(1 - shares.sum()),
    )


def _main(shares: np.ndarray, causes: list[Cause]) -> list[Cause]:
    """Those with at least a quarter of the largest one's share, largest first."""
    largest = shares[causes].max()
    return sorted((cause for cause in causes if shares[cause] >= largest / 4), key=lambda cause: -shares[cause])
