"""A batch's results, as a table and as one self-contained page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader

from napari_craquelure.campaign.job import Outcome
from napari_craquelure.io.files import writing
from napari_craquelure.io.tables import write_rows

REPORTS = "summary.csv", "report.html"
_FIGURES = "median_error_px", "p95_error_px", "median_error_mm", "p95_error_mm", "coverage"


def write_reports(folder: Path, outcomes: Sequence[Outcome]) -> None:
    write_rows(
        folder / REPORTS[0], [("reference", "moving", "output", "verdict", *_FIGURES, "remarks"), *map(_row, outcomes)]
    )
    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("report.html")
    page = template.stream(
        outcomes=outcomes, tally=tally(outcomes), version=version("napari-craquelure"), base64=b64encode
    )
    with writing(folder / REPORTS[1]) as draft:
        page.dump(str(draft), "utf-8")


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
