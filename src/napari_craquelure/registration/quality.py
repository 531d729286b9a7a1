"""How far a registration can be trusted, in figures and in plain words."""

from dataclasses import dataclass
from typing import Literal

from napari_craquelure.imaging.tiles import Box

TOLERANCE_PX = 3.0  # of the coarser image: a bound up to this counts as verified

DoubtKind = Literal[
    "unverified",
    "uneven",
    "contradicted",
    "silent",
    "model",
    "loop",
    "copy",
    "rival",
    "landmarks",
    "unrefined",
    "other",
]


@dataclass(frozen=True)
class Doubt:
    """A reason to check an alignment.

    >>> [(doubt.kind, doubt.place) for doubt in result.quality.doubts]
    """

    kind: DoubtKind
    message: str
    place: Box | None = None  # (top, left, bottom, right) in the reference; None if it concerns the whole


@dataclass(frozen=True)
class Quality:
    """The verdict on a registration, with its reasons and figures.

    Lengths are in pixels of the coarser image, and shares are of the painting: see docs/alignment.md.

    >>> result.quality.verdict
    'good'
    """

    doubts: tuple[Doubt, ...]
    checked: str  # what a good verdict rests on
    median_bound_px: float
    p95_bound_px: float  # 95 % of the painting has an error bound of at most this
    coverage: float  # the share whose bound is within the tolerance
    median_error_px: float  # of matches, while they were left out of the fit
    p95_error_px: float
    pixel_size_mm: float | None  # of the coarser image

    @property
    def verdict(self) -> Literal["good", "check"]:
        return "check" if self.doubts else "good"

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(doubt.message for doubt in self.doubts) or (self.checked,)

    @property
    def median_error_mm(self) -> float | None:
        return self.pixel_size_mm and self.pixel_size_mm * self.median_error_px

    @property
    def p95_error_mm(self) -> float | None:
        return self.pixel_size_mm and self.pixel_size_mm * self.p95_error_px

    def length(self, pixels: float) -> str:
        """A length in pixels of the coarser image, as text, with millimetres if they are known."""
        return f"{_rounded(pixels)} px" + (
            f" ({_rounded(pixels * self.pixel_size_mm)} mm)" if self.pixel_size_mm else ""
        )

    @property
    def figures(self) -> str:
        return (
            f"Half of the painting is within {self.length(self.median_bound_px)}, "
            f"and 95 % within {self.length(self.p95_bound_px)}."
        )

    def __str__(self) -> str:
        return " ".join([f"{self.verdict.capitalize()}.", *self.reasons, self.figures])


def _rounded(length: float) -> str:
    return f"{length:.2g}" if length < 10 else f"{length:.0f}"
