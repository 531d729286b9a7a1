"""The Register widget."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import napari.viewer
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.layers import LayerData, image_of
from napari_craquelure.plugin.masks import mask_of
from napari_craquelure.plugin.result_layers import add_result, result_layers
from napari_craquelure.plugin.widgets.choosers import mask_chooser, resolution_chooser, two_choosers
from napari_craquelure.plugin.widgets.landmarks import LandmarkControls
from napari_craquelure.plugin.widgets.panel import (
    IMAGE_FILES,
    Panel,
    button,
    form,
    row,
    section,
    suggested_path,
)
from napari_craquelure.plugin.widgets.saving import save_all
from napari_craquelure.plugin.widgets.settings import Settings
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.result import Registration


@dataclass(frozen=True)
class _Run:
    reference: Layer
    moving: Layer
    result: Registration
    pictures: dict[str, Layer]  # by role


class RegisterWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        self.last: _Run | None = None
        self.reference, self.moving = two_choosers(
            viewer,
            ("Reference", "The image that stays as it is, usually the photograph."),
            ("Moving", "The image to bring into line, such as an X-ray."),
        )
        self.resolution = resolution_chooser()
        self.masks = [mask_chooser(viewer, side) for side in ("reference", "moving")]
        self.settings = Settings()
        self.landmarks = LandmarkControls(viewer, self.status, self._chosen_pair, self.register_by_landmarks)
        self.run_button = button("Register", "Align the moving image to the reference.", self.register)
        self.result_buttons = row(
            button("Compare", "Look at the pair side by side, with a curtain, a spyglass and more.", self.compare),
            button(
                "Quality", "Show where the alignment has evidence, its error, and its deformation.", self.show_quality
            ),
            button("Save…", "Save the registered image at full resolution.", self._ask_save),
            button(
                "Save all…",
                "Save the registered image, both overlays, and the registration itself.",
                self._ask_save_all,
            ),
        )
        self.result_buttons.hide()
        self.arrange(
            form(self.reference, self.moving, self.resolution),
            self.run_button,
            self.status,
            self.result_buttons,
            section("Masks and landmarks", form(*self.masks), self.landmarks),
            section("Advanced", self.settings.native),
        )

    def register(self) -> None:
        with self.status.reporting():
            layers, options, landmarks = self._chosen_pair(), self.settings.options, self.landmarks.pairs
            first, second = (
                mask.value and mask_of(mask.value, layer) for mask, layer in zip(self.masks, layers, strict=True)
            )
            self._start(
                lambda reference, moving, progress: cq.register(
                    reference,
                    moving,
                    options,
                    reference_mask=first,
                    moving_mask=second,
                    landmarks=landmarks,
                    progress=progress,
                )
            )

    def register_by_landmarks(self) -> None:
        with self.status.reporting():
            landmarks, options = self.landmarks.pairs or cq.Matches.between([], []), self.settings.options
            self._start(lambda reference, moving, _: cq.register_landmarks(reference, moving, landmarks, options))

    def compare(self) -> None:
        if self.last:
            with self.status.reporting():
                cq.compare(self.viewer, [self.last.reference, self.last.pictures["registered"]])

    def show_quality(self) -> None:
        if self.last:
            cq.show_quality(self.viewer, self.last.reference, self.last.moving, self.last.result)

    def save(self, path: Path) -> None:
        if self.last:
            self.status.save_image(path, image_of(self.last.pictures["registered"]))

    def save_all(self, folder: Path) -> None:
        if last := self.last:
            images, name = {role: image_of(layer) for role, layer in last.pictures.items()}, last.moving.name
            self.status.run(lambda progress: save_all(folder, name, images, last.result, progress), self._saved)

    def _start(self, find: Callable[[Image, Image, Progress], Registration]) -> None:
        reference, moving = self._chosen_pair()
        images, looks = (
            (image_of(reference), image_of(moving)),
            (self.resolution.value, self.settings.show_matches.value),
        )

        def work(progress: Progress) -> tuple[Registration, dict[str, LayerData]]:
            result = find(*images, part(progress, 0, 0.9))
            return result, result_layers(reference, moving, result, *looks)

        def finish(outcome: tuple[Registration, dict[str, LayerData]]) -> None:
            result, layers = outcome
            self.landmarks.hide_preview()
            added = add_result(self.viewer, moving, layers)
            reference.visible = True
            self.last = _Run(
                reference, moving, result, dict(zip(("registered", "blend", "red-cyan"), added, strict=False))
            )
            self.status.say(str(result.quality), result.quality.verdict)
            self.result_buttons.show()

        self.status.run(work, finish)

    def _chosen_pair(self) -> tuple[Layer, Layer]:
        if self.reference.value is None or self.moving.value is None:
            raise RegistrationError("Open two images first. File > Open Sample > Craquelure has some to try.")
        if self.reference.value is self.moving.value:
            raise RegistrationError("The reference and the moving image are the same layer. Choose two different ones.")
        return self.reference.value, self.moving.value

    def _saved(self, paths: list[Path]) -> None:
        self.status.say(f"Saved {', '.join(path.name for path in paths)} in {paths[0].parent}.")

    def _suggestion(self) -> Path:
        assert self.last
        return suggested_path(f"{self.last.moving.name} registered", self.last.result.moving.files, ".tif")

    def _ask_save(self) -> None:
        self.ask_to_save("the registered image", self._suggestion(), IMAGE_FILES, self.save)

    def _ask_save_all(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Save all results in", str(self._suggestion().parent)):
            self.save_all(Path(folder))
