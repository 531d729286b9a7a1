"""The two questions at the start of an examination."""

from pathlib import Path

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QPushButton, QWidget

from napari_craquelure.examination.kinds import guess_kind
from napari_craquelure.plugin.examination.from_layers import Source
from napari_craquelure.plugin.toolkit.choosers import chosen_path, folder_chooser
from napari_craquelure.plugin.toolkit.layout import fill, form, narrow_choice


class StartDialog(QDialog):
    def __init__(self, parent: QWidget, sources: list[Source]):
        super().__init__(parent, windowTitle="New examination", minimumWidth=520)
        names = [source.title for source in sources]
        self.reference = narrow_choice("The image that all others are aligned to: a photograph of the whole painting.")
        self.reference.addItems(names)
        # Of several photographs, the plain one usually has the shortest name.
        self.reference.setCurrentText(min(names, key=lambda name: (guess_kind(name) != "visible", len(name))))
        self._folder = folder_chooser(
            "Keep it in", "A folder for the examination. Your image files stay where they are."
        )
        files = [source.image for source in sources if isinstance(source.image, Path)]
        parent = files[0].parent if files else Path.home()
        self._folder.line_edit.value = str(parent / f"{parent.name if files else 'new'} examination")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(lambda: self.accept() if chosen_path(self._folder) else None)
        buttons.rejected.connect(self.reject)
        fill(self, form(("Reference", self.reference), self._folder), buttons).setContentsMargins(10, 10, 10, 10)
        for browse in self._folder.native.findChildren(QPushButton):
            browse.setAutoDefault(False)  # Enter is for OK

    @property
    def folder(self) -> Path:
        return chosen_path(self._folder) or Path()
