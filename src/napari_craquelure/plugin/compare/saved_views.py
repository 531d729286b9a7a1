"""Views to come back to: the images, how they are compared, their levels, and the place."""

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QLineEdit, QListWidget, QWidget

from napari_craquelure.examination.manifest import Camera, SavedView
from napari_craquelure.examination.naming import free_name
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.membership import apply_levels, look_of
from napari_craquelure.plugin.toolkit.layout import button, fill, row

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination
    from napari_craquelure.plugin.compare.workspace import Workspace


def capture_view(workspace: Workspace) -> SavedView:
    choice = workspace.choice
    pane = workspace.stage.active
    return SavedView(
        view=workspace.toolbar.view.currentText(),
        first=choice.first.key,
        second=choice.second.key,
        third=choice.third.key,
        camera=None if workspace.stage.is_fitted else Camera(centre=pane.centre.tolist(), zoom=pane.zoom),
        amount=choice.amount,
        band=choice.second.band,
        colormap=choice.colormap,
        grey_patch=choice.grey_patch,
        shows_error=workspace.toolbar.error_map.isChecked(),
        looks={subject.key: look_of(subject.layer) for subject in workspace.subjects},
    )


def restore_view(workspace: Workspace, saved: SavedView) -> None:
    """As far as its images are still there."""
    subjects = {subject.key: subject for subject in workspace.subjects}
    for key in saved.looks.keys() & subjects:
        apply_levels(subjects[key].layer, saved.looks[key])
    if (second := subjects.get(saved.second)) and saved.band < len(second.band_names):
        second.band = saved.band
    workspace.toolbar.colormap.setCurrentText(saved.colormap)
    workspace.toolbar.error_map.setChecked(saved.shows_error)
    workspace.level_on(saved.grey_patch and Box(*saved.grey_patch))
    layers = [subjects[key].layer if key in subjects else None for key in (saved.first, saved.second, saved.third)]
    workspace.show_view(saved.view if saved.view in workspace.views else "Side by side", *layers)
    workspace.toolbar.slider.setValue(round(100 * saved.amount))
    if saved.camera:
        workspace.stage.look_at(np.array(saved.camera.centre), saved.camera.zoom)
    else:
        workspace.stage.fit()


class SavedViewsPanel(QWidget):
    def __init__(self, workspace: Workspace, examination: Examination):
        super().__init__()
        self._workspace = workspace
        self._examination = examination
        self.name = QLineEdit(placeholderText="A name for this view", toolTip="What to call the present view.")
        self.keep = button("Keep", "Keep the present view, with its images, levels and place.", self._keep)
        self.list = QListWidget(toolTip="Click a view to go back to it.")
        fill(self, row(self.name, self.keep), self.list, button("Remove", "Forget the chosen view.", self._remove))
        self.name.returnPressed.connect(self._keep)
        self.list.itemClicked.connect(lambda item: restore_view(workspace, examination.manifest.views[item.text()]))
        self.refresh()

    def refresh(self) -> None:
        names = list(self._examination.manifest.views)
        if names != [self.list.item(index).text() for index in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(names)

    def _keep(self) -> None:
        name = free_name(self.name.text().strip() or "View", self._examination.manifest.views)
        self._examination.put("views", name, capture_view(self._workspace))
        self.name.clear()

    def _remove(self) -> None:
        if item := self.list.currentItem():
            self._examination.put("views", item.text(), None)
