"""The table of landmarks, with their live fit and their files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QFileDialog, QWidget

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.examination.guided import as_matches, as_pairs
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import check_destination
from napari_craquelure.plugin.correct.guide_marks import MOVING, REFERENCE, with_guide
from napari_craquelure.plugin.toolkit.file_dialogs import TABLE_FILES, ask_where_to_save, suggested_path
from napari_craquelure.plugin.toolkit.layout import Table, button, fill, row
from napari_craquelure.registration.result import Registration

if TYPE_CHECKING:
    from napari_craquelure.plugin.correct.window import CorrectWindow

_FEWEST_TO_CHECK = 5  # a homography goes exactly through four
_ROUGH_CLICK = 0.03  # of the overlap's side


def rough_map(pairs: Matches, size: Shape, other_size: Shape) -> Callable[[np.ndarray], np.ndarray]:
    """Before there are enough pairs for a fit: two give a turn and a zoom, one a shift, and none the same framing."""
    here = pairs.reference if len(pairs) else Box.of(size).centre[None]
    there = pairs.moving if len(pairs) else Box.of(other_size).centre[None]
    # As complex numbers, among which a similarity transform is a product and a sum.
    start, end = (points[-1] @ [1, 1j] for points in (here, there))
    span, other_span = (points[0] @ [1, 1j] - last for points, last in ((here, start), (there, end)))
    factor = other_span / span if span and other_span else max(other_size) / max(size)

    def carry(points: np.ndarray) -> np.ndarray:
        moved = end + (points @ [1, 1j] - start) * factor
        return np.stack([moved.real, moved.imag], axis=-1)

    return carry


def _describe_miss(pixels: float, is_suspect: bool) -> str:
    return f"{pixels:.1f} px: wrong?" if is_suspect else f"{pixels:.1f} px"


class LandmarkPanel(QWidget):
    def __init__(self, window: CorrectWindow):
        super().__init__()
        self._window = window
        self._fitted: object = None
        self.fit: Registration | None = None
        self.table = Table("How far each pair is from where the others put it.", ["Landmark", "Off by"], wide=1)
        self.table.setMaximumHeight(200)
        files = row(
            button("Import…", "Read landmarks from BigWarp's CSV.", self._ask_import),
            button("Export…", "Save the landmarks as BigWarp's CSV.", self._ask_export),
            button("Clear", "Remove all landmarks.", partial(self._set, [])),
        )
        fill(self, self.table, files).setContentsMargins(0, 0, 0, 0)
        self.table.cellClicked.connect(self._go_to)

    @property
    def pairs(self) -> Matches:
        return as_matches(self._window.guides[MOVING].landmarks)

    def agree_with(self, result: Registration) -> bool:
        misses = np.linalg.norm(result.moving_to_reference(self.pairs.moving) - self.pairs.reference, axis=1)
        return not len(misses) or bool(np.median(misses) < _ROUGH_CLICK * max(result.overlap.shape))

    def refresh(self) -> None:
        # Only now, because loading the fits would slow the opening of the widgets.
        from napari_craquelure.registration.landmarks import FEWEST_LANDMARKS, describe_suspect, fit_landmarks

        if self._fitted == self._window.guides[MOVING].landmarks:
            return
        self._fitted = self._window.guides[MOVING].landmarks
        pairs = self.pairs
        misses = [""] * len(pairs)
        self.fit = None
        if len(pairs) >= FEWEST_LANDMARKS:
            with self._window.status.reporting():
                fit, suspect = fit_landmarks(pairs)
                self.fit = cq.register_landmarks(self._window.images[REFERENCE], self._window.images[MOVING], pairs)
                if len(pairs) >= _FEWEST_TO_CHECK:
                    misses = [_describe_miss(miss, index == suspect) for index, miss in enumerate(fit.distances)]
                if suspect is not None:
                    self._window.status.say(describe_suspect(fit, suspect), "check")
        self.table.show_rows([(str(number), miss) for number, miss in enumerate(misses, start=1)])

    def import_file(self, path: Path) -> None:
        with self._window.status.reporting():
            self._set(as_pairs(cq.read_landmarks(path)))

    def export_file(self, path: Path) -> None:
        with self._window.status.reporting():
            if not len(self.pairs):
                raise RegistrationError("There are no landmark pairs to export.")
            check_destination(path, [source for image in self._window.images for source in image.sources], (".csv",))
            cq.write_landmarks(path, self.pairs)
            self._window.status.say(f"Saved {path}.")

    def _set(self, pairs: list[list[list[float]]]) -> None:
        self._window.change(with_guide(self._window.guides, MOVING, landmarks=pairs))

    def _go_to(self, index: int) -> None:
        stage = self._window.stage
        stage.steering.select((MOVING, "landmarks", index))
        stage.go_to(Box.around(self.pairs.reference[index, None]))
        stage.panes[MOVING].centre = self.pairs.moving[index]
        stage.setFocus()

    def _ask_import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import landmarks", filter="BigWarp landmarks (*.csv)")[0]:
            self.import_file(Path(path))

    def _ask_export(self) -> None:
        moving = self._window.images[MOVING]
        suggestion = suggested_path(f"{moving.name} landmarks", moving.sources, ".csv")
        if path := ask_where_to_save(self, "Export landmarks", suggestion, TABLE_FILES):
            self.export_file(path)
