"""How far a registration can be trusted, in figures and in plain words."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Quality:
    """Errors are those of matches while they were left out of the fit, in pixels of the coarser image."""

    verdict: Literal["good", "check"]
    reasons: tuple[str, ...]
    median_error_px: float
    p95_error_px: float
    coverage: float  # the share of the overlap that has evidence near it
    pixel_size_mm: float | None  # of the coarser image

    @property
    def median_error_mm(self) -> float | None:
        return self.pixel_size_mm and self.pixel_size_mm * self.median_error_px

    @property
    def p95_error_mm(self) -> float | None:
        return self.pixel_size_mm and self.pixel_size_mm * self.p95_error_px

    @property
    def figures(self) -> str:
        def length(pixels: float) -> str:
            return f"{pixels:.2f} px" + (f" ({pixels * self.pixel_size_mm:.2g} mm)" if self.pixel_size_mm else "")

        return (
            f"Median error {length(self.median_error_px)}, 95 % within {length(self.p95_error_px)}. "
            f"{100 * self.coverage:.0f} % of the overlap has evidence."
        )

    def __str__(self) -> str:
        return " ".join([f"{self.verdict.capitalize()}.", *self.reasons, self.figures])
