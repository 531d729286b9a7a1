"""The Colour widget."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import napari.viewer
from magicgui.widgets import CheckBox, ComboBox, FloatSlider, FloatSpinBox
from napari.layers import Layer

import napari_craquelure as cq
from napari_craquelure.colour.choices import Method
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.transform import stretching
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.plugin.layers.derived import IS_PICTURE, derived_layers, replace_layers
from napari_craquelure.plugin.layers.images import image_of, layer_data
from napari_craquelure.plugin.layers.masks import mask_of
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.plugin.toolkit.choosers import (
    chosen_path,
    folder_chooser,
    is_drawn_area,
    layer_chooser,
    mask_chooser,
    two_choosers,
)
from napari_craquelure.plugin.toolkit.file_dialogs import IMAGE_FILES, suggested_path
from napari_craquelure.plugin.toolkit.layout import button, form, row, section
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.colour import Recoloured

_METHODS = "Same object registers the two. Related work matches like with like. Global is quick, and treats all alike."


class ColourWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        self.last: tuple[Layer, Recoloured] | None = None
        self.source, self.reference = two_choosers(
            viewer, ("Source", "The image to recolour."), ("Reference", "The image whose colours it gets.")
        )
        self.test_window = layer_chooser(
            viewer,
            "Test window",
            "Shapes or labels on the source, over the cleaned paint.",
            is_drawn_area,
            optional=True,
        )
        self.before = layer_chooser(
            viewer, "Before the test", "An earlier photograph makes the preview more exact.", optional=True
        )
        self.method = ComboBox(label="Method", choices=get_args(Method), tooltip=_METHODS)
        self.strength = FloatSlider(label="Strength", value=1, max=1, step=0.01, tracking=False)
        self.masks = [mask_chooser(viewer, side) for side in ("source", "reference")]
        self.completeness = FloatSpinBox(
            label="Completeness", value=2, max=100, tooltip="More brings in more of a related work's colours."
        )
        self.model_folder = folder_chooser("Model folder", "Take the model from here, and download nothing.")
        self.evidence = CheckBox(text="show guidance and confidence")
        self.result_buttons = row(
            button("Compare", "Before and after, with a curtain.", self.compare),
            button("Save…", "Save at full resolution, marked as simulated.", self._ask_save),
        )
        self.result_buttons.hide()
        self.arrange(
            form(self.source, self.test_window, self.before),
            button("Preview cleaning", "Do to all of the source what was done in its test window.", self.preview),
            form(self.reference, self.method),
            button("Transfer colours", "Give the source the colours of the reference.", self.transfer),
            form(self.strength),
            self.status,
            self.result_buttons,
            section("Advanced", form(*self.masks, self.completeness, self.model_folder, self.evidence)),
        )
        self.strength.changed.connect(self._show)
        self.evidence.changed.connect(self._show)

    def transfer(self) -> None:
        with self.status.reporting():
            source = self.source.value
            reference = self.reference.value
            if source is None or source is reference:
                raise CraquelureError("Open two images, and choose one as the source and one as the reference.")
            pairs = zip(self.masks, (source, reference), strict=True)
            masks = [mask.value and mask_of(mask.value, layer) for mask, layer in pairs]
            method = self.method.value
            completeness = self.completeness.value
            folder = chosen_path(self.model_folder)

            def work(progress: Progress) -> Recoloured:
                return cq.colour.transfer(
                    with_overviews(image_of(source)),
                    image_of(reference),
                    method,
                    completeness=completeness,
                    source_mask=masks[0],
                    reference_mask=masks[1],
                    model_folder=folder,
                    progress=progress,
                )

            self.status.run(work, partial(self._finish, source, reference))

    def preview(self) -> None:
        with self.status.reporting():
            source = self.source.value
            before = self.before.value
            if source is None or self.test_window.value is None:
                raise CraquelureError(
                    "Open the photograph of the test, outline its window in a Shapes layer, and choose that."
                )
            window = mask_of(self.test_window.value, source)
            mask = self.masks[0].value and mask_of(self.masks[0].value, source)

            def work(progress: Progress) -> Recoloured:
                photograph = with_overviews(image_of(source))
                earlier = before and image_of(before)
                return cq.colour.preview_cleaning(photograph, window, earlier, mask=mask, progress=progress)

            self.status.run(work, partial(self._finish, source, before))

    def compare(self) -> None:
        if self.last and (recoloured := derived_layers(self.viewer, self.last[0]).get("recoloured")):
            with self.status.reporting():
                self.workspace = cq.compare(self.viewer, [self.last[0], recoloured], "Curtain")

    def save(self, path: Path) -> None:
        if self.last:
            self.status.save_image(path, self.last[1].at_strength(self.strength.value))

    def _finish(self, source: Layer, other: Layer | None, result: Recoloured) -> None:
        self.last = source, result
        if other is not None:
            other.visible = False
        self._show()
        self.result_buttons.show()
        self.status.say(result.summary, "check" if result.doubt else "plain")

    def _show(self) -> None:
        if self.last is None:
            return
        source, result = self.last
        layers = {}
        if self.evidence.value and result.confidence is not None:
            place = placed_like(source, stretching(result.confidence.shape, result.size))
            place["visible"] = False
            if result.guidance is not None:
                guidance = Image((result.guidance,), f"{source.name} guidance", rgb=True, simulated=True)
                layers["guidance"] = layer_data(guidance, **place)
            confidence = Image((result.confidence,), f"{source.name} confidence")
            layers["confidence"] = layer_data(confidence, colormap="viridis", contrast_limits=(0, 1), **place)
        look = {"contrast_limits": source.contrast_limits, "metadata": {IS_PICTURE: True}, **placed_like(source)}
        replace_layers(
            self.viewer, source, {"recoloured": layer_data(result.at_strength(self.strength.value), **look)} | layers
        )

    def _ask_save(self) -> None:
        if self.last:
            result = self.last[1]
            self.ask_to_save("the image", suggested_path(result.name, result.sources, ".tif"), IMAGE_FILES, self.save)
