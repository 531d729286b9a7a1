"""Putting a view's pictures into the panes, with their captions and error maps."""

from functools import lru_cache

import numpy as np
from qtpy.QtCore import QObject, QTimer
from qtpy.QtGui import QImage

from napari_craquelure.examination.sizes import describe_length
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import remembered
from napari_craquelure.plugin.compare.background import BackgroundTiles
from napari_craquelure.plugin.compare.pictures import Picture, Sheet
from napari_craquelure.plugin.layers.images import LayerData, layer_data
from napari_craquelure.plugin.layers.placement import placed_by
from napari_craquelure.plugin.layers.quality import QualityMap
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.pane import Pane, Stack
from napari_craquelure.plugin.stage.stage import Reveal, Stage
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.plugin.toolkit.verdicts import describe_bound
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.legend import draw_legend

_PIXELS = "pixel", "pixel"
_IMAGES_KEPT = 24
_REFRESH_MS = 120  # between redraws, while tiles keep arriving


class Painter(QObject):
    def __init__(self, stage: Stage):
        super().__init__(stage)
        self.tiles = BackgroundTiles(self)
        self.maps: dict[Registration, QualityMap] = {}  # those that are switched on
        self._stage = stage
        self._pictures: list[Picture] = []
        self._changed: set[object] = set()  # shapes of levels
        self._layer_data = lru_cache(_IMAGES_KEPT)(self._make_layer_data)
        self._refresh_soon = QTimer(self, singleShot=True, interval=_REFRESH_MS, timeout=self._refresh)
        self.tiles.arrived.connect(self._on_tile)
        stage.steering.pointed.connect(self.caption)

    @property
    def is_busy(self) -> bool:
        return self.tiles.is_busy or self._refresh_soon.isActive()

    def show(self, pictures: list[Picture], reveal: Reveal | None, theme: str) -> None:
        self._pictures = pictures
        self.tiles.cancel_requests()
        panes = self._stage.set_up([picture.extent or picture.subject.frame.size for picture in pictures], reveal)
        for pane, picture in zip(panes, pictures, strict=True):
            pane.model.theme = theme
            pane.legend = self._legend(picture)
            pane.display(self._stack(picture))
            for layer, sheet in zip(pane.layers, picture.sheets, strict=False):
                if sheet.is_slow and layer.multiscale:
                    self._on_tile(layer.data[-1].shape)  # some may have arrived while it was hidden
        joins = [
            Mark("line", [ends], "#ffffff", "join", pane=0 if reveal else index)
            for index, picture in enumerate(pictures)
            if picture.result and picture.result in self.maps
            for ends in picture.result.joins
        ]
        self._stage.show_marks("joins", joins)
        self.caption()

    def map_errors(self, pictures: list[Picture]) -> None:
        """Of these, from the next `show` on."""
        size = self._stage.pixel_size_mm
        known = {result: chart for result, chart in self.maps.items() if chart.pixel_size_mm == size}
        results = {picture.result for picture in pictures if picture.result}
        if new := results - known.keys():
            known |= wait_for("Mapping the error…", lambda _: {one: QualityMap.of(one, size) for one in new})
        self.maps = {one: known[one] for one in results}

    def fade(self, opacity: float) -> bool:
        """False if no picture can follow the slider without being made again."""
        fading = [(pane, picture) for pane, picture in self._shown() if picture.fades]
        for pane, picture in fading:
            pane.layers[len(picture.sheets) - 1].opacity = opacity
        return bool(fading)

    def caption(self) -> None:
        for pane, picture in self._shown():
            is_waiting = self.tiles.is_busy and any(sheet.is_slow for sheet in picture.sheets)
            pane.title = f"{picture.title} (computing…)" if is_waiting else picture.title
            result = picture.result
            pane.tone = result.quality.verdict if result else "plain"
            pane.remark = self._remark(result) if result else ""
        self._stage.repaint_marks()

    def _shown(self) -> list[tuple[Pane, Picture]]:
        return list(zip(self._stage.panes, self._pictures, strict=False))

    def _remark(self, result: Registration) -> str:
        pixel_size_mm = self._stage.pixel_size_mm
        pointer = self._stage.steering.pointer
        if result in self.maps and pointer and np.isfinite(bound := self.maps[result].pixels_at(pointer.point)):
            return f"Here within {describe_length(bound, pixel_size_mm, digits=2)}"
        return f"{result.quality.verdict.capitalize()}, 95 % within {describe_bound(result, pixel_size_mm)}"

    def _legend(self, picture: Picture) -> QImage | None:
        keys = list(picture.legend)
        if picture.result and (chart := self.maps.get(picture.result)):
            keys.append(chart.key)
        if not keys:
            return None
        pixels = draw_legend(keys, self._stage.devicePixelRatioF())
        image = QImage(pixels.tobytes(), pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888).copy()
        image.setDevicePixelRatio(self._stage.devicePixelRatioF())
        return image

    def _stack(self, picture: Picture) -> Stack:
        stack: Stack = [(self._sheet_data(sheet), sheet.linked) for sheet in picture.sheets]
        stack += [(data, None) for data in picture.extras]
        if picture.result in self.maps and not picture.extent:
            chart = self.maps[picture.result]
            stack.append((chart.layer_data("error map", **placed_by(chart.to_reference, _PIXELS, False)), None))
        return stack

    def _sheet_data(self, sheet: Sheet) -> LayerData:
        values, settings, kind = self._layer_data(sheet.image, sheet.is_slow)
        place = placed_by(sheet.grid.to_frame, _PIXELS, False)
        return values, settings | {"metadata": {}} | sheet.look | place, kind

    def _make_layer_data(self, image: Image, is_slow: bool) -> LayerData:
        # With limits, so that no pixels are read to find them. Pictures in 8 bits need no others.
        keep = self.tiles.defer if is_slow else remembered
        return layer_data(image, see_through=is_slow or image.has_data is not None, keep=keep, contrast_limits=(0, 255))

    def _on_tile(self, shape: tuple[int, ...]) -> None:
        self._changed.add(shape)
        if not self._refresh_soon.isActive():
            self._refresh_soon.start()

    def _refresh(self) -> None:
        for pane, picture in self._shown():
            for layer, sheet in zip(pane.layers, picture.sheets, strict=False):
                if sheet.is_slow and layer.multiscale and layer.data[-1].shape in self._changed:
                    layer.data = list(layer.data)  # napari keeps the coarsest level until it is given new data
                elif sheet.is_slow:
                    layer.refresh()
        self._changed.clear()
        self.caption()
