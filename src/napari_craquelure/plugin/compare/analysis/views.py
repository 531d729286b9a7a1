"""The list of analysis views, and the two that need no controls of their own."""

from dataclasses import replace
from typing import TYPE_CHECKING

import napari_craquelure as cq
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.compare.analysis.changes import ChangesPanel
from napari_craquelure.plugin.compare.analysis.composite import CompositePanel
from napari_craquelure.plugin.compare.analysis.panel import check_two
from napari_craquelure.plugin.compare.analysis.support import SupportPanel
from napari_craquelure.plugin.compare.pictures import Choice, Picture, View, processed, single
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace


def add_analysis(workspace: Workspace) -> None:
    hidden = View(
        _hidden_pictures,
        "The second image, less what the first one's colours predict. Mid-grey is explained.",
        kinds=("infrared", "X-ray", "element map"),
        prepare=_find_hidden,
    )
    contrast = View(
        lambda choice: [processed(choice.prepared, choice.second, choice.second.grid, like_original=True)],
        "Shadows and highlights opened up at once. Distant tones can no longer be compared.",
        images=1,
        prepare=lambda choice, progress: cq.analysis.local_contrast(choice.second.own, progress=progress),
    )
    workspace.add_view("What is hidden", hidden)
    workspace.add_view("What has changed", ChangesPanel(workspace).view)
    workspace.add_view("Without weave or cradle", SupportPanel(workspace).view)
    workspace.add_view("Composite", CompositePanel(workspace).view)
    workspace.add_view("Local contrast", contrast)


def _find_hidden(choice: Choice, progress: Progress) -> Image:
    check_two(choice)
    return cq.analysis.unexplained(choice.second.own, choice.first.on(choice.second.grid), progress=progress)


def _hidden_pictures(choice: Choice) -> list[Picture]:
    hidden = processed(choice.prepared, choice.second, choice.second.grid)
    return [single(choice.second), replace(hidden, beneath=choice.first)]
