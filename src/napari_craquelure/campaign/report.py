"""A batch's results, as a table and as one self-contained page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from napari_craquelure.campaign.job import Outcome, earlier_outcome
from napari_craquelure.errors import FileError
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.outputs import claim
from napari_craquelure.io.pages import write_page
from napari_craquelure.io.tables import write_rows

_FIGURES = "median_error_px", "p95_error_px", "median_error_mm", "p95_error_mm", "coverage"
_HEADER = "reference", "moving", "output", "verdict", *_FIGURES, "remarks"


def write_reports(
    folder: Path, outcomes: Sequence[Outcome], skipped: Mapping[Path, str], inputs: Sequence[Path]
) -> Path:
    """List this run's outcomes, the folder's earlier results, and what was skipped. Gives the page's path."""
    earlier = list(_earlier(folder, {outcome.job.output for outcome in outcomes if outcome.quality}))
    listed = {outcome.job.output for outcome in [*outcomes, *earlier] if outcome.quality}
    skipped = {path: why for path, why in skipped.items() if path.resolve() not in listed}
    rows = [_row(outcome) for outcome in outcomes]
    rows += [_row(outcome, "From an earlier run. ") for outcome in earlier]
    rows += [["", str(path), "", "skipped", *[""] * len(_FIGURES), why] for path, why in skipped.items()]
    # Each is made from the whole folder, so a later one loses nothing.
    reports = claim(folder, ["summary.csv", "report.html"], ["batch"], inputs)
    with reports.writing() as (table, page):
        write_rows(table, [_HEADER, *rows])
        values = {"outcomes": [*outcomes, *earlier], "earlier": earlier, "skipped": skipped, "tally": tally(outcomes)}
        write_page(page, "report.html", **values)
    return reports.paths[1]


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return f"{counts['good']} good, {counts['check']} to check, {counts['failed']} failed"


def _earlier(folder: Path, own: set[Path]) -> Iterator[Outcome]:
    for output in sorted(set(folder.glob(f"*{REGISTERED}.tif")) - own):
        with suppress(FileError):  # with no record, it is not a batch's
            yield earlier_outcome(output)


def _row(outcome: Outcome, preface: str = "") -> list[object]:
    job = outcome.job
    figures = [getattr(outcome.quality, name, None) for name in _FIGURES]
    rounded = ["" if figure is None else round(figure, 4) for figure in figures]
    output = job.output.name if outcome.quality else ""
    return [str(job.reference), str(job.moving), output, outcome.verdict, *rounded, preface + outcome.remarks]
