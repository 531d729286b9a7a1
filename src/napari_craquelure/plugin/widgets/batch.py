"""The Batch widget."""

from pathlib import Path
from typing import TYPE_CHECKING

from magicgui.widgets import FileEdit

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.plugin.toolkit.choosers import (
    chosen_path,
    folder_chooser,
    interpolation_chooser,
    resolution_chooser,
    table_chooser,
)
from napari_craquelure.plugin.toolkit.layout import button, form
from napari_craquelure.plugin.toolkit.panel import PageButton, Panel, describe_skipped
from napari_craquelure.plugin.toolkit.settings import remembered_options
from napari_craquelure.plugin.toolkit.verdicts import describe_verdicts
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.campaign.job import Outcome


class BatchWidget(Panel):
    def __init__(self) -> None:
        super().__init__()
        self.reference = FileEdit(label="Reference", tooltip="The master photograph.")
        self.images = folder_chooser("Images in", "The folder of images to register to it.")
        self.table = table_chooser("Or a list of pairs", "A table with the columns reference and moving.")
        self.output = folder_chooser("Save in", "The folder for the registered images and the report.")
        self.resolution = resolution_chooser()
        self.interpolation = interpolation_chooser()
        choices = form(self.reference, self.images, self.table, self.output, self.resolution, self.interpolation)
        self.run_button = button(
            "Register all", "If an earlier run was stopped, this goes on where it left off.", self.run
        )
        self.report_button = PageButton("Open the report", "Verdicts, errors and overlays, in your browser.")
        self.arrange(choices, self.run_button, self.status, self.report_button)

    def run(self) -> None:
        reference, images, table, output = map(chosen_path, (self.reference, self.images, self.table, self.output))
        grid = {"resolution": self.resolution.value, "interpolation": self.interpolation.value}
        left_out: dict[Path, str] = {}

        def work(progress: Progress) -> list[Outcome]:
            pairs = table or (cq.pairs_with(reference, [images]) if reference and images else None)
            if pairs is None or output is None:
                raise CraquelureError(
                    "Choose a reference and a folder of images, or a list of pairs, and where to save."
                )
            left_out.update(getattr(pairs, "skipped", {}))
            return cq.register_batch(pairs, output, remembered_options(), **grid, progress=progress)

        def finish(outcomes: list[Outcome]) -> None:
            doubtful = [
                f"{outcome.job.moving.name}: {outcome.remarks}" for outcome in outcomes if outcome.verdict != "good"
            ]
            words, tone = describe_verdicts(len(outcomes) - len(doubtful), len(outcomes), doubtful[:10])
            self.status.say(words + describe_skipped(left_out), tone)
            if report := outcomes[0].report:
                self.report_button.offer(report)

        self.status.run(work, finish)
