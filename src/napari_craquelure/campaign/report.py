"""A batch's results, as a table and as one self-contained page."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from napari_craquelure.campaign.job import Outcome
from napari_craquelure.io.pages import write_page
from napari_craquelure.io.tables import write_rows

REPORTS = "summary.csv", "report.html"
_FIGURES = "median_error_px", "p95_error_px", "median_error_mm", "p95_error_mm", "coverage"


def write_reports(folder: Path, outcomes: Sequence[Outcome]) -> None:
    write_rows(
        folder / REPORTS[0], [("reference", "moving", "output", "verdict", *_FIGURES, "remarks"), *map(_row, outcomes)]
    )
    write_page(folder / REPORTS[1], "report.html", outcomes=outcomes, tally=tally(outcomes))


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return f"{counts['good']} good, {counts['check']} to check, {counts['failed']} failed"


def _row(outcome: Outcome) -> list[object]:
    job, figures = outcome.job, [getattr(outcome.quality, name, None) for name in _FIGURES]
    rounded = ["" if figure is None else round(figure, 4) for figure in figures]
    return [
        str(job.reference),
        str(job.moving),
        job.output.name if outcome.quality else "",
        outcome.verdict,
        *rounded,
        outcome.remarks,
    ]
