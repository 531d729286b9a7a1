"""A batch's results, as a table and as one self-contained page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_craquelure.campaign.job import Outcome, earlier_outcome
from napari_craquelure.campaign.pictures import CAPTIONS
from napari_craquelure.campaign.summary import Summary
from napari_craquelure.errors import FileError
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.outputs import claim, was_edited
from napari_craquelure.io.pages import write_page
from napari_craquelure.io.tables import write_rows

_FIGURES = "median_error_px", "p95_error_px", "median_error_mm", "p95_error_mm", "coverage"
_EDITED = "Changed by somebody since an earlier run. The verdict and the pictures are of the image as it was."
_BOUNDS = "median_bound_px", "p95_bound_px"
_HEADER = "reference", "moving", "output", "verdict", *_FIGURES, "remarks", *_BOUNDS, "scale"


def write_reports(
    folder: Path, outcomes: Sequence[Outcome], skipped: Mapping[Path, str], inputs: Sequence[Path]
) -> Path:
    """List this run's outcomes, the folder's earlier results, and what was skipped. Gives the page's path."""
    earlier = list(_earlier(folder, {outcome.job.output for outcome in outcomes if outcome.quality}))
    everything = [*outcomes, *earlier]
    listed = {outcome.job.output for outcome in everything if outcome.quality}
    skipped = {path: why for path, why in skipped.items() if path.resolve() not in listed}
    rows = list(map(_row, everything))
    rows += [{"moving": str(path), "verdict": "skipped", "remarks": why} for path, why in skipped.items()]
    summary = Summary.of([outcome.quality for outcome in everything])
    # Each is made from the whole folder, so a later one loses nothing.
    reports = claim(folder, ["summary.csv", "report.html"], ["batch"], inputs)
    with reports.writing() as (table, page):
        write_rows(table, [_HEADER, *([row.get(name, "") for name in _HEADER] for row in rows)])
        write_page(page, "report.html", outcomes=everything, skipped=skipped, summary=summary, captions=CAPTIONS)
    return reports.paths[1]


def _earlier(folder: Path, own: set[Path]) -> Iterator[Outcome]:
    for output in sorted(set(folder.glob(f"*{REGISTERED}.tif")) - own):
        with suppress(FileError):  # with no record, it is not a batch's
            outcome = earlier_outcome(output)
            yield replace(outcome, note=_EDITED if was_edited(output) else "From an earlier run.")


def _row(outcome: Outcome) -> dict[str, object]:
    figures = {name: getattr(outcome.quality, name, None) for name in (*_FIGURES, *_BOUNDS)}
    return {
        "reference": str(outcome.job.reference),
        "moving": str(outcome.job.moving),
        "output": outcome.job.output.name if outcome.quality else "",
        "verdict": outcome.verdict,
        "remarks": outcome.remarks,
        "scale": outcome.scale,
        **{name: round(figure, 4) for name, figure in figures.items() if figure is not None},
    }
