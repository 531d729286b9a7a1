"""The table of verdicts that a batch's report and the dossier both start with."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from napari_craquelure.registration.quality import TOLERANCE_PX, Quality


class Summary(NamedTuple):
    introduction: str
    rows: list[tuple[str, str, str]]
    titles: tuple[str, str, str] = "Half within", "95 % within", "Verified"

    @classmethod
    def of(cls, qualities: Sequence[Quality | None]) -> Summary:
        """None stands for an image that could not be registered."""
        introduction = (
            f"{count_verdicts(qualities)}. Lengths are error bounds, in pixels of the coarser image. "
            f"Verified means within {TOLERANCE_PX:g} px."
        )
        return cls(introduction, [_figures(quality) if quality else ("", "", "") for quality in qualities])


def count_verdicts(qualities: Sequence[Quality | None]) -> str:
    counts = Counter(quality.verdict if quality else "failed" for quality in qualities)
    return f"{counts['good']} good, {counts['check']} to check, {counts['failed']} failed"


def _figures(quality: Quality) -> tuple[str, str, str]:
    share = f"{100 * quality.coverage:.0f} %"
    return quality.length(quality.median_bound_px), quality.length(quality.p95_bound_px), share
