"""A list of small pictures with captions."""

from collections.abc import Callable, Iterable

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_craquelure.imaging.preview import fitted, in_colour, resized

THUMBNAIL = 110  # px


class Gallery(QListWidget):
    def __init__(self, tip: str, on_click: Callable[[int], object]):
        super().__init__(toolTip=tip, wordWrap=True, minimumHeight=3 * THUMBNAIL, iconSize=QSize(THUMBNAIL, THUMBNAIL))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemClicked.connect(lambda item: on_click(self.row(item)))
        self.hide()

    def fill(self, entries: Iterable[tuple[np.ndarray | None, str]]) -> None:
        """Each entry is 8-bit pixels, if there are any, and a caption."""
        self.clear()
        for pixels, caption in entries:
            self.addItem(QListWidgetItem(QIcon() if pixels is None else icon(pixels), caption))
        self.setVisible(self.count() > 0)


def icon(pixels: np.ndarray) -> QIcon:
    """Square, so that the captions line up."""
    small = in_colour(resized(pixels, fitted(pixels.shape, 2 * THUMBNAIL)))
    spare = 2 * THUMBNAIL - np.array(small.shape[:2])
    opaque = np.dstack([small, np.full(small.shape[:2], 255, np.uint8)])
    square = np.pad(opaque, [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)])
    picture = QImage(square.tobytes(), 2 * THUMBNAIL, 2 * THUMBNAIL, QImage.Format.Format_RGBA8888).copy()
    return QIcon(QPixmap.fromImage(picture))
