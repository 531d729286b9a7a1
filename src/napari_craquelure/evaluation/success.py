"""Success rates over error thresholds, as tables and plots."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from napari_craquelure.evaluation.scores import Score
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.outputs import claim
from napari_craquelure.io.tables import write_rows
from napari_craquelure.render.figure import save_figure

THRESHOLDS = range(1, 11)
MEASURES = {"mean_error": "mean error", "max_error": "maximum error"}


def success_rates(scores: Sequence[Score], measure: str) -> dict[str, dict[int, float]]:
    """For each method, the per cent of pairs whose `measure` is at most 1, 2, and so on to 10 px.

    Args:
        scores: From `evaluate`.
        measure: "mean_error" or "max_error".

    >>> success_rates(scores, "mean_error")["napari-craquelure"][3]
    """
    errors: dict[str, list[float]] = {}
    for score in scores:
        errors.setdefault(score.method, []).append(getattr(score, measure))
    return {
        method: {limit: 100 * float(np.less_equal(values, limit).mean()) for limit in THRESHOLDS}
        for method, values in errors.items()
    }


def write_evaluation(folder: PathLike, scores: Sequence[Score], inputs: Sequence[Path] = ()) -> tuple[Path, ...]:
    """Write errors.csv, success_rates.csv and success_rates.png, numbered if those are taken, and give their paths.

    Args:
        folder: Where to write them.
        scores: From `evaluate`.
        inputs: Files that must not be replaced.

    >>> write_evaluation("evaluation", scores)
    """
    files = list(dict.fromkeys(file for score in scores for file in vars(score.pair).values() if file))
    outputs = claim(folder, ["errors.csv", "success_rates.csv", "success_rates.png"], files, [*inputs, *files])
    errors = [
        (str(s.pair.reference), str(s.pair.moving), s.method, round(s.mean_error, 3), round(s.max_error, 3))
        for s in scores
    ]
    table: list[list[object]] = [["measure", "method", *(f"within_{threshold}_px" for threshold in THRESHOLDS)]]
    figure = Figure((10, 4), 150, layout="constrained")
    for axes, (measure, label) in zip(figure.subplots(1, 2, sharey=True), MEASURES.items(), strict=True):
        for (method, rates), marker in zip(success_rates(scores, measure).items(), cycle("os^vx+"), strict=False):
            table.append([label, method, *(round(rate, 1) for rate in rates.values())])
            axes.plot(THRESHOLDS, list(rates.values()), marker=marker, markersize=8, fillstyle="none", label=method)
        axes.set(
            xlabel=f"Threshold on the {label} (px)", ylabel="Pairs registered (%)", ylim=(-3, 103), xticks=THRESHOLDS
        )
    figure.axes[0].legend()
    with outputs.writing() as drafts:
        write_rows(drafts[0], [("reference", "moving", "method", "mean_error_px", "max_error_px"), *errors])
        write_rows(drafts[1], table)
        save_figure(drafts[2], figure)
    return outputs.paths
