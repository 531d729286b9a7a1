"""The scale and where it came from, with the offer to confirm a file's print resolution."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_craquelure.examination.manifest import Scale
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.plugin.toolkit.layout import button, fill, label

_MM_PER_INCH = 25.4


class ScaleLine(QWidget):
    confirmed = Signal(float, str)  # mm, and how that is known

    def __init__(self) -> None:
        super().__init__()
        self.words = label()
        self.confirm = button(
            "", "Only if that is the resolution on the object itself, as in a flatbed scan.", self._confirm
        )
        fill(self, self.words, self.confirm).setContentsMargins(0, 0, 0, 0)

    def tell(self, scale: Scale | None, stated: Spacing | None) -> None:
        self.words.setText(f"A pixel is {scale}." if scale else "No scale yet, so sizes are in pixels.")
        self._stated = stated if stated and stated.is_square and not scale else None
        self.confirm.setVisible(self._stated is not None)
        if self._stated:
            self.confirm.setText(f"Use the file's {self._dpi}")

    @property
    def _dpi(self) -> str:
        return f"{_MM_PER_INCH / self._stated.mm:.4g} dpi" if self._stated else ""

    def _confirm(self) -> None:
        if self._stated:
            self.confirmed.emit(self._stated.mm, f"from the file's {self._dpi}, confirmed by the user")
