"""What the analysis views share."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_craquelure.errors import CraquelureError
from napari_craquelure.plugin.compare.pictures import Choice, View

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

AMBER = "#ffb000"


def check_two(choice: Choice) -> None:
    if choice.first is choice.second:
        raise CraquelureError("Choose two different images.")


class ViewPanel(QWidget):
    """A view's own controls, which are brought up to date whenever that view is drawn."""

    view: View

    def __init__(self, workspace: Workspace):
        super().__init__(workspace, visible=False)
        self.workspace = workspace
        workspace.redrawn.connect(self._on_redraw)

    def refresh(self) -> None:
        raise NotImplementedError

    def _on_redraw(self) -> None:
        if self.workspace.view is self.view:
            self.refresh()
