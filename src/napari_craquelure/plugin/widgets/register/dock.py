"""The Register widget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import unwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari.viewer
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.examination.guided import DIRECT_SHARE, GuidedRegistrar
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.examination.drawings import is_drawing
from napari_craquelure.plugin.examination.from_layers import Intake, Source, snapshots_of
from napari_craquelure.plugin.layers.derived import REGISTRATION, ROLE, is_picture
from napari_craquelure.plugin.layers.images import LayerData, image_of, scale_of, set_pixel_size
from napari_craquelure.plugin.layers.placement import centre_on
from napari_craquelure.plugin.layers.quality import add_map, quality_layer
from napari_craquelure.plugin.layers.results import add_result, registered_layer, result_layers
from napari_craquelure.plugin.toolkit.choosers import interpolation_chooser, resolution_chooser, two_choosers
from napari_craquelure.plugin.toolkit.file_dialogs import IMAGE_FILES, suggested_path
from napari_craquelure.plugin.toolkit.layout import button, column, form, menu_button, row, section
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.plugin.toolkit.provisional import ProvisionalLayers
from napari_craquelure.plugin.toolkit.scale_line import ScaleLine
from napari_craquelure.plugin.toolkit.settings import Settings
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.plugin.toolkit.verdicts import Listed, Results, describe_verdicts
from napari_craquelure.plugin.toolkit.watchers import LayerWatcher
from napari_craquelure.plugin.widgets.register.guides import GuideControls
from napari_craquelure.plugin.widgets.register.runs import Run, runs_onto
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.result import Registration

if TYPE_CHECKING:
    from napari_craquelure.plugin.correct.window import CorrectWindow


class RegisterWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = unwrap(napari_viewer)
        self._intake: Intake | None = None
        self.reference, self.moving = two_choosers(
            viewer,
            ("Reference", "The image that stays as it is, usually the photograph."),
            ("Moving", "The image to bring into line, such as an X-ray."),
            usual="visible",
        )
        self.resolution = resolution_chooser()
        self.interpolation = interpolation_chooser()
        self.guides = GuideControls(viewer)
        self.settings = Settings()
        self.provisional = ProvisionalLayers(viewer, self)
        self.scale = ScaleLine()
        self.results = Results(with_kinds=False)
        self.run_button = button("Register", "Align the moving image to the reference.", self.register)
        self.all_button = button("Register all", "Align every other open image to the reference.", self.register_all)
        self.correct_button = button("Correct…", "Set landmarks, pin a spot, draw a join or a mask.", self.correct)
        saves = {"This registered image…": self._ask_save, "All registered images…": self._ask_save_images}
        actions = row(
            button("Compare", "Look at the images side by side, with a curtain, a spyglass and more.", self.compare),
            button("Error map", "How far out the alignment may be at each spot.", self.show_quality),
            menu_button("Save", "Save registered images at full resolution.", saves),
            button("Save all…", "Keep all this work as an examination, to go on with it later.", self._ask_save_all),
        )
        self._outcome = column(self.results, actions)
        self.arrange(
            form(self.reference, self.moving, self.resolution),
            row(self.run_button, self.all_button, self.correct_button),
            self.status,
            self._outcome,
            self.scale,
            section("Masks from layers", self.guides.native),
            section("Advanced", form(self.interpolation), self.settings.native),
        )
        self.status.busy_changed.connect(lambda _: self.provisional.clear())
        self.results.chosen.connect(self._show_chosen)
        self.results.map_asked.connect(self.show_quality)
        self.results.verdict.place_chosen.connect(self._go_to)
        self.scale.confirmed.connect(self._confirm_scale)
        self.reference.changed.connect(lambda: self.refresh())
        LayerWatcher(viewer, self, self.refresh)
        viewer.layers.events.connect(self._on_layer_event)
        self.refresh()

    @property
    def runs(self) -> list[Run]:
        return runs_onto(self.viewer, self.reference.value) if self.reference.value else []

    @property
    def last(self) -> Run | None:
        """The one that is chosen in the list."""
        chosen = self.results.current
        return next((run for run in self.runs if chosen and run.moving.name == chosen.name), None)

    def refresh(self, choose: str | None = None) -> None:
        runs = self.runs
        reference = self.reference.value if self.reference.value in self.viewer.layers else None
        scale = scale_of([reference, *(run.registered for run in runs)]) if reference else None
        self.scale.setVisible(reference is not None)
        self.scale.tell(scale, image_of(reference).stated_spacing if reference else None)
        self.results.show_images(
            [Listed(run.moving.name, result=run.scaled[1]) for run in runs],
            scale.pixel_size_mm if scale else None,
            choose,
        )
        self._outcome.setVisible(bool(runs))

    def register(
        self, by_landmarks: bool = False, window: CorrectWindow | None = None, pair: tuple[Layer, Layer] | None = None
    ) -> None:
        status = window.status if window else self.status
        with status.reporting():
            reference, moving = pair or self._chosen_pair()
            options = self.settings.options
            draw = self._layer_maker(reference, moving)
            guides = self.guides.reader(reference, [moving], moving)

            def work(progress: Progress) -> dict[str, LayerData]:
                own, other = guides()
                registrar = GuidedRegistrar(image_of(reference), own, options)
                preview = None if window else partial(self._preview, reference, moving, moving.name)
                return draw(registrar.register(image_of(moving), other, progress, by_landmarks, preview))

            def finish(layers: dict[str, LayerData]) -> None:
                result = self._add(reference, moving, layers)
                self.status.say(
                    f"{result.quality.verdict.capitalize()}. Added {moving.name} registered.", result.quality.verdict
                )
                if window and window.is_open:
                    window.show_result(result)

            status.run(work, finish)

    def register_all(self) -> None:
        with self.status.reporting():
            reference = self._chosen_pair()[0]
            options = self.settings.options
            grid = self.resolution.value, self.interpolation.value
            movings = [
                one
                for one in self.viewer.layers
                if is_picture(one) and one is not reference and ROLE not in one.metadata
            ]
            guides = self.guides.reader(reference, movings, self.moving.value)

            by_name = {one.name: one for one in movings}

            def preview(name: str, rough: Registration | None) -> None:
                self._preview(reference, by_name[name], name, rough)

            def work(progress: Progress) -> tuple[dict[Layer, dict[str, LayerData]], dict[str, str]]:
                own, *others = guides()
                registrar = GuidedRegistrar(image_of(reference), own, options)
                jobs = {name: (image_of(by_name[name]), other) for name, other in zip(by_name, others, strict=True)}
                direct: dict[str, Registration] = {}
                refusals = registrar.register_all(
                    jobs, direct.__setitem__, part(progress, 0, DIRECT_SHARE), preview=preview
                )
                images = {name: image for name, (image, _) in jobs.items()}
                results = registrar.reconcile(images, direct, part(progress, DIRECT_SHARE, 1))
                done = {one: results[name] for name, one in by_name.items() if name in results}
                return {one: registered_layer(reference, one, result, *grid) for one, result in done.items()}, refusals

            def finish(outcome: tuple[dict[Layer, dict[str, LayerData]], dict[str, str]]) -> None:
                made, refusals = outcome
                verdicts = [self._add(reference, moving, layers).quality.verdict for moving, layers in made.items()]
                problems = [
                    f"{name}: {refusal}" for name, refusal in refusals.items() if name not in {one.name for one in made}
                ]
                self.status.say(*describe_verdicts(verdicts.count("good"), len(movings), problems))

            self.status.run(work, finish)

    def correct(self) -> None:
        # Only now, because its imports would slow the opening of the widget.
        from napari_craquelure.plugin.correct.window import open_correct_window

        with self.status.reporting():
            pair = self._chosen_pair()
            result = next((run.result for run in self.runs if run.moving is pair[1]), None)
            window = open_correct_window(
                self.viewer, lambda: list(map(image_of, pair)), pair, self.guides.marked(*pair), result
            )
            window.guides_changed.connect(partial(self.guides.keep, *pair))
            window.registration_asked.connect(lambda by_landmarks: self.register(by_landmarks, window, pair))
            window.pinned.connect(partial(self._show_pinned, *pair))
            self.window_for_correcting = window

    def compare(self) -> None:
        if chosen := self.last:
            with self.status.reporting():
                cq.compare(self.viewer, [chosen.reference, chosen.registered, *(run.registered for run in self.runs)])

    def show_quality(self) -> None:
        if run := self.last:
            layers = wait_for("Mapping…", lambda _: quality_layer(run.reference, run.moving.name, run.result, False))
            add_map(self.viewer, run.moving, layers)

    def save(self, path: Path) -> None:
        if self.last:
            self.status.save_image(path, self.last.scaled[0])

    def save_images(self, folder: Path) -> None:
        results = [run.scaled for run in self.runs]
        self.status.save_results(folder, lambda: results)

    def save_all(self, folder: Path) -> None:
        """As an examination. Saving in the same folder again updates it."""
        if not (runs := self.runs):
            return
        reference = runs[0].reference
        guides = self.guides.reader(reference, [run.moving for run in runs], self.moving.value)
        sources = [Source.of(reference), *(run.source for run in runs)]
        drawn = [layer for layer in self.viewer.layers if is_drawing(layer) and layer not in self.guides.layers]
        drawings = snapshots_of(drawn, reference)

        def work(progress: Progress) -> None:
            intake = self._intake
            if not (intake and intake.examination.folder == folder.resolve() and intake.has_reference(sources[0])):
                intake = self._intake = Intake.start(folder, sources[0])
            intake.take_all(
                [replace(one, guides=own) for one, own in zip(sources, guides(), strict=True)], drawings, progress
            )
            intake.examination.save()

        self.status.run(work, lambda _: self.status.say(f"Saved in {folder}. To go on, drop that folder on napari."))

    def _layer_maker(self, reference: Layer, moving: Layer) -> Callable[[Registration], dict[str, LayerData]]:
        """With the present settings, for a worker."""
        looks = self.resolution.value, self.interpolation.value, self.settings.show_matches.value
        return lambda result: result_layers(reference, moving, result, *looks)

    def _preview(self, reference: Layer, moving: Layer, name: str, rough: Registration | None) -> None:
        self.provisional.show(name, image_of(moving), rough, reference, moving)

    def _show_pinned(self, reference: Layer, moving: Layer, result: Registration) -> None:
        draw = self._layer_maker(reference, moving)
        self.status.run(lambda _: draw(result), partial(self._add, reference, moving))

    def _add(self, reference: Layer, moving: Layer, layers: dict[str, LayerData]) -> Registration:
        self.provisional.clear()
        result: Registration = add_result(self.viewer, moving, layers)[0].metadata[REGISTRATION]
        reference.visible = True
        self.refresh(moving.name)
        return result

    def _show_chosen(self) -> None:
        if chosen := self.last:
            self.moving.value = chosen.moving
            for run in self.runs:
                run.registered.visible = run == chosen

    def _go_to(self, place: Box) -> None:
        if self.last:
            self.show_quality()
            centre_on(self.viewer, self.last.reference, place)

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("metadata", "scale", "units"):
            self.refresh()

    def _confirm_scale(self, mm: float, source: str) -> None:
        set_pixel_size(self.reference.value, mm, source)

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

    def _ask_save_images(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Save the images in", str(self._suggestion().parent)):
            self.save_images(Path(folder))

    def _ask_save_all(self) -> None:
        start = self._intake.examination.folder if self._intake else self._suggestion().parent
        if folder := QFileDialog.getExistingDirectory(self, "Keep the examination in", str(start)):
            self.save_all(Path(folder))
