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
from napari_craquelure.plugin.result_layers import ROLE, add_result, registered_layer, result_layers
from napari_craquelure.plugin.saved_work import is_mark, save_marks, save_result
from napari_craquelure.plugin.widgets.choosers import is_picture, mask_chooser, resolution_chooser, two_choosers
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
from napari_craquelure.plugin.widgets.settings import Settings
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.result import Registration

_Outcome = tuple[Registration, dict[str, LayerData]]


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
        self._runs: list[_Run] = []
        self.reference, self.moving = two_choosers(
            viewer,
            ("Reference", "The image that stays as it is, usually the photograph."),
            ("Moving", "The image to bring into line, such as an X-ray."),
            usual=r"(?<![a-z])(vis|visible|rgb)(?![a-z])",
        )
        self.resolution = resolution_chooser()
        self.masks = [mask_chooser(viewer, side) for side in ("reference", "moving")]
        self.settings = Settings()
        self.landmarks = LandmarkControls(viewer, self.status, self._chosen_pair, self.register_by_landmarks)
        self.run_button = button("Register", "Align the moving image to the reference.", self.register)
        self.result_buttons = row(
            button("Compare", "Look at the images side by side, with a curtain, a spyglass and more.", self.compare),
            button(
                "Quality", "Show where the alignment has evidence, its error, and its deformation.", self.show_quality
            ),
            button("Save…", "Save the registered image at full resolution.", self._ask_save),
            button(
                "Save all…",
                "Save all registered images with their registrations, and your shapes and points.",
                self._ask_save_all,
            ),
        )
        self.result_buttons.hide()
        self.arrange(
            form(self.reference, self.moving, self.resolution),
            row(
                self.run_button,
                button("Register all", "Align every other open image to the reference.", self.register_all),
            ),
            self.status,
            self.result_buttons,
            section("Masks and landmarks", form(*self.masks), self.landmarks),
            section("Advanced", self.settings.native),
        )

    @property
    def runs(self) -> list[_Run]:
        """Those onto the latest reference whose results are still open, the latest last."""
        shown = [run for run in self._runs if run.pictures["registered"] in self.viewer.layers]
        return [run for run in shown if run.reference is shown[-1].reference]

    @property
    def last(self) -> _Run | None:
        return next(reversed(self.runs), None)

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

    def register_all(self) -> None:
        with self.status.reporting():
            reference, options, resolution = self._chosen_pair()[0], self.settings.options, self.resolution.value
            movings = [
                one
                for one in self.viewer.layers
                if is_picture(one) and one is not reference and ROLE not in one.metadata
            ]
            mask = self.masks[0].value and mask_of(self.masks[0].value, reference)

            def work(progress: Progress) -> list[_Outcome | RegistrationError]:
                registrar, outcomes = (
                    cq.Registrar(image_of(reference), options, mask),
                    list[_Outcome | RegistrationError](),
                )
                for index, moving in enumerate(movings):
                    try:
                        result = registrar.register(
                            image_of(moving), progress=part(progress, index / len(movings), (index + 1) / len(movings))
                        )
                        outcomes.append((result, registered_layer(reference, moving, result, resolution)))
                    except RegistrationError as refusal:
                        outcomes.append(refusal)
                return outcomes

            def finish(outcomes: list[_Outcome | RegistrationError]) -> None:
                doubts = []
                for moving, outcome in zip(movings, outcomes, strict=True):
                    if isinstance(outcome, RegistrationError):
                        doubts.append(f"{moving.name}: {outcome}")
                    elif (quality := self._add(reference, moving, outcome)).verdict != "good":
                        doubts.append(f"{moving.name}: {quality}")
                tally = f"{len(movings) - len(doubts)} of {len(movings)} are good."
                self.status.say("\n\n".join([tally, *doubts]), "check" if doubts else "good")

            self.status.run(work, finish)

    def register_by_landmarks(self) -> None:
        with self.status.reporting():
            landmarks, options = self.landmarks.pairs or cq.Matches.between([], []), self.settings.options
            self._start(lambda reference, moving, _: cq.register_landmarks(reference, moving, landmarks, options))

    def compare(self) -> None:
        if self.last:
            with self.status.reporting():
                cq.compare(
                    self.viewer, [self.last.reference, *(run.pictures["registered"] for run in reversed(self.runs))]
                )

    def show_quality(self) -> None:
        if self.last:
            cq.show_quality(self.viewer, self.last.reference, self.last.moving, self.last.result)

    def save(self, path: Path) -> None:
        if self.last:
            self.status.save_image(path, image_of(self.last.pictures["registered"]))

    def save_all(self, folder: Path) -> None:
        runs = self.runs

        def work(progress: Progress) -> list[Path]:
            paths = []
            for index, run in enumerate(runs):
                images = {role: image_of(layer) for role, layer in run.pictures.items()}
                share = part(progress, index / len(runs), (index + 1) / len(runs))
                paths += save_result(folder, run.moving.name, images, run.result, share)
            return paths

        def finish(paths: list[Path]) -> None:
            paths += [save_marks(folder, layer, runs[0].reference) for layer in self.viewer.layers if is_mark(layer)]
            self.status.say(f"Saved {len(paths)} files in {folder}. To go on another day, drop that folder on napari.")

        if runs:
            self.status.run(work, finish)

    def _start(self, find: Callable[[Image, Image, Progress], Registration]) -> None:
        reference, moving = self._chosen_pair()
        images, looks = (
            (image_of(reference), image_of(moving)),
            (self.resolution.value, self.settings.show_matches.value),
        )

        def work(progress: Progress) -> _Outcome:
            result = find(*images, part(progress, 0, 0.9))
            return result, result_layers(reference, moving, result, *looks)

        def finish(outcome: _Outcome) -> None:
            quality = self._add(reference, moving, outcome)
            self.status.say(str(quality), quality.verdict)

        self.status.run(work, finish)

    def _add(self, reference: Layer, moving: Layer, outcome: _Outcome) -> Quality:
        result, layers = outcome
        self.landmarks.hide_preview()
        pictures = zip(("registered", "blend", "red-cyan"), add_result(self.viewer, moving, layers), strict=False)
        self._runs = [*self.runs, _Run(reference, moving, result, dict(pictures))]
        reference.visible = True
        self.result_buttons.show()
        return result.quality

    def _chosen_pair(self) -> tuple[Layer, Layer]:
        if self.reference.value is None or self.moving.value is None:
            raise RegistrationError("Open two images first. File > Open Sample > Craquelure has some to try.")
        if self.reference.value is self.moving.value:
            raise RegistrationError("The reference and the moving image are the same layer. Choose two different ones.")
        return self.reference.value, self.moving.value

    def _suggestion(self) -> Path:
        if self.last is None:
            return Path.home() / "registered.tif"
        return suggested_path(f"{self.last.moving.name} registered", self.last.result.moving.files, ".tif")

    def _ask_save(self) -> None:
        self.ask_to_save("the registered image", self._suggestion(), IMAGE_FILES, self.save)

    def _ask_save_all(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Save all results in", str(self._suggestion().parent)):
            self.save_all(Path(folder))
