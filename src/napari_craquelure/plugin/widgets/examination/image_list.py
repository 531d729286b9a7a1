"""The dock's list of images, and what can be done with the chosen one."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.kinds import KINDS
from napari_craquelure.examination.manifest import Guides
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.examination.session import Session
from napari_craquelure.plugin.layers.derived import replace_layers
from napari_craquelure.plugin.layers.placement import centre_on, placed_like
from napari_craquelure.plugin.layers.quality import add_map, quality_layer, remove_maps
from napari_craquelure.plugin.layers.results import is_detail, match_layers, overlay_layers, own_resolution
from napari_craquelure.plugin.toolkit.choosers import INTERPOLATIONS
from napari_craquelure.plugin.toolkit.file_dialogs import IMAGE_FILES, ask_where_to_save, suggested_path
from napari_craquelure.plugin.toolkit.layout import Action, button, fill, menu_button, narrow_choice, refill, row
from napari_craquelure.plugin.toolkit.provisional import ProvisionalLayers
from napari_craquelure.plugin.toolkit.settings import remembered_options
from napari_craquelure.plugin.toolkit.status import Status, wait_for
from napari_craquelure.plugin.toolkit.verdicts import Listed, Results
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.choices import Interpolation

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination
    from napari_craquelure.plugin.correct.window import CorrectWindow


class ImageList(QWidget):
    def __init__(self, session: Session, status: Status):
        super().__init__()
        self._session = session
        self._status = status
        self._mapped: object = None
        self._shown_examination: Examination | None = None
        self.window_for_correcting: CorrectWindow | None = None
        self._provisional = ProvisionalLayers(session.viewer, self)
        self.results = Results(with_kinds=True)
        self.kind = narrow_choice("How this image was made.", 10)
        self.error_map = button("Error map", "How far out the alignment may be at each spot.", self._update_map)
        self.error_map.setCheckable(True)
        self.correct_button = button(
            "Correct…", "Set landmarks, pin a spot, draw a join or a mask.", self._reporting_errors(self.correct)
        )
        self.locate_button = button(
            "Point to its file…", "Say where the original is now.", self._reporting_errors(self._ask_locate)
        )
        actions: dict[str, Action] = {
            "Register again": self._register,
            "Add a blend": partial(self._add_overlay, "blend"),
            "Add a red-cyan overlay": partial(self._add_overlay, "red-cyan"),
            "Add its matches": self._add_matches,
            "Add a map of its deformation": self._add_deformation,
            "Save it at full resolution…": self._ask_save,
            "Point to its file…": self._ask_locate,
            "Remove it": lambda: self._examination.remove(self.name),
        }
        self.more = menu_button(
            "Image", "More for this image.", {title: self._reporting_errors(one) for title, one in actions.items()}
        )
        self._interpolations = self.more.menu().addMenu("Interpolation")
        for interpolation, title in INTERPOLATIONS.items():
            action = self._interpolations.addAction(title, partial(self._interpolate, interpolation))
            action.setCheckable(True)
        fill(self, self.results, self.locate_button, row(self.kind, self.error_map, self.correct_button, self.more))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.kind.textActivated.connect(lambda kind: self._examination.set_kind(self.name, kind))
        self.results.chosen.connect(self._on_choice)
        self.results.map_asked.connect(self._show_map)
        self.results.verdict.place_chosen.connect(self._go_to)
        session.closed.connect(self._close_window)
        session.image_added.connect(self._replace_provisional)
        session.changed.connect(self._clear_provisional)
        status.busy_changed.connect(self._clear_provisional)

    def refresh(self, examination: Examination, choose: str | None = None) -> None:
        is_new = examination is not self._shown_examination
        self._examination = self._shown_examination = examination
        chosen = choose or (_top_image(examination) if is_new else self.name)
        self.results.show_images(list(map(self._listed, examination.names)), examination.pixel_size_mm, chosen)
        self._adapt()
        self._update_map()

    def register(self, examination: Examination, names: list[str], then: Callable[[dict[str, str]], object]) -> None:
        """As a job, which shows each rough alignment until its result is there. `then` is given the refusals."""
        options = remembered_options()
        keeper = self._session.keeper

        def preview(name: str, rough: Registration | None) -> None:
            layer = keeper.images.get(examination.reference_name)
            if layer is not None and name in examination.names:
                self._provisional.show(name, examination.original(name), rough, layer)

        self._status.run(lambda progress: examination.register(names, options, progress, preview=preview), then)

    def correct(self) -> None:
        # Only now, because its imports would slow the first picture.
        from napari_craquelure.plugin.correct.window import open_correct_window

        examination = self._examination
        names = examination.reference_name, self.name
        examination.check_movable(names[1])
        layers = list(map(self._session.keeper.images.get, names))
        guides = examination.entry(names[0]).guides, examination.entry(names[1]).guides
        self._close_window()
        window = open_correct_window(
            self._session.viewer, lambda: list(map(examination.original, names)), layers, guides, self._result
        )
        self.window_for_correcting = window

        def keep(*changed: Guides) -> None:
            with window.status.reporting(), examination.one_step():
                for name, own in zip(names, changed, strict=True):
                    examination.set_guides(name, own)

        window.guides_changed.connect(keep)
        window.pinned.connect(partial(examination.set_registration, names[1]))
        window.registration_asked.connect(partial(self._register_in, window, names[1]))

    def save_all(self, examination: Examination, folder: Path) -> None:
        results = {name: examination.registration(name) for name in examination.registered_names[1:]}
        self._status.save_results(
            folder, lambda: [(examination.registered(name, own_resolution(one)), one) for name, one in results.items()]
        )

    @property
    def name(self) -> str:
        return self.results.current.name if self.results.current else self._examination.reference_name

    @property
    def _result(self) -> Registration | None:
        return self.results.current.result if self.results.current else None

    def _listed(self, name: str) -> Listed:
        entry = self._examination.entry(name)
        keeper = self._session.keeper
        listed = Listed(name, entry.kind, self._examination.registration(name) if entry.registration else None)
        if ("image", name) in keeper.problems:
            return listed._replace(state="No file", problem=keeper.problems["image", name][1])
        if name == self._examination.reference_name:
            return listed._replace(state="Reference")
        if listed.result is None:
            return listed._replace(state="Refused" if entry.refusal else "Not yet", problem=entry.refusal)
        return listed._replace(
            problem=entry.refusal and f"The last attempt failed, so this is the one before. {entry.refusal}"
        )

    def _adapt(self) -> None:
        entry = self._examination.entry(self.name)
        refill(self.kind, KINDS, KINDS.index(entry.kind))
        for action in self._interpolations.actions():
            action.setChecked(action.text() == INTERPOLATIONS[entry.interpolation])
        self.error_map.setEnabled(self._result is not None)
        self.correct_button.setEnabled(self.name != self._examination.reference_name)
        self.locate_button.setVisible(("image", self.name) in self._session.keeper.problems or entry.is_warped)

    def _interpolate(self, interpolation: Interpolation) -> None:
        self._examination.set_interpolation(self.name, interpolation)
        self._adapt()

    def _on_choice(self) -> None:
        self._show_chosen()
        if self._result and is_detail(self._result):
            with suppress(CraquelureError):
                centre_on(self._session.viewer, self._chosen()[0], self._result.overlap)

    def _show_chosen(self) -> None:
        keeper = self._session.keeper
        keeper.restore(self.name)
        for name, layer in keeper.images.items():
            if layer.visible != (name in (self.name, self._examination.reference_name)):
                layer.visible = not layer.visible
        if self.name in keeper.images:
            self._session.viewer.layers.selection.active = keeper.images[self.name]
        self._adapt()
        self._update_map()

    def _show_map(self) -> None:
        self.error_map.setChecked(self._result is not None)
        self._update_map()

    def _update_map(self) -> None:
        """It follows the choice."""
        shown = self._session.keeper.images
        is_on = self.error_map.isChecked() and self.window().isVisible()  # a dock that was closed lives on unseen
        is_wanted = is_on and self._result and {self.name, self._examination.reference_name} <= {*shown}
        wanted = (shown[self.name], self._examination.pixel_size_mm) if is_wanted else None
        if wanted != self._mapped:
            self._mapped = wanted
            remove_maps(self._session.viewer)
            if wanted:
                self._add_map(deformation=False)

    def _add_map(self, deformation: bool) -> None:
        reference, layer, result = self._chosen()
        layers = wait_for("Mapping…", lambda _: quality_layer(reference, layer.name, result, deformation))
        if layer in self._session.viewer.layers:
            add_map(self._session.viewer, layer, layers)

    def _add_deformation(self) -> None:
        self.error_map.setChecked(False)
        self._mapped = None
        self._add_map(deformation=True)

    def _chosen(self) -> tuple[Layer, Layer, Registration]:
        shown = self._session.keeper.images
        if not (self._result and {self.name, self._examination.reference_name} <= {*shown}):
            raise CraquelureError("Choose an image that has been registered. The reference must be open too.")
        return shown[self._examination.reference_name], shown[self.name], self._result

    def _go_to(self, place: Box) -> None:
        with self._status.reporting():
            self._show_chosen()
            self._show_map()
            centre_on(self._session.viewer, self._chosen()[0], place)

    def _add_overlay(self, role: str) -> None:
        reference, layer, _ = self._chosen()
        name = self.name
        data = wait_for(
            "Reading…", lambda _: overlay_layers(reference, layer, self._examination.registered(name))[role]
        )
        replace_layers(self._session.viewer, layer, {role: data})[0].visible = True

    def _add_matches(self) -> None:
        reference, layer, result = self._chosen()
        layers = match_layers(result, None, layer.name, **placed_like(reference))
        replace_layers(self._session.viewer, layer, {"matches": layers["matches"]})

    def _register(self) -> None:
        self._examination.check_movable(self.name)
        self.register(self._examination, [self.name], lambda _: None)

    def _replace_provisional(self, name: str) -> None:
        if self._provisional.remove(name):
            self.refresh(self._examination, choose=name)
            self._show_chosen()

    def _clear_provisional(self) -> None:
        """Once no result can be on its way."""
        is_loading = self._session.examination and self._session.keeper.loading
        if not (self._status.is_busy or is_loading):
            self._provisional.clear()

    def _register_in(self, window: CorrectWindow, name: str, by_landmarks: bool) -> None:
        examination = self._examination

        def finish(refusals: dict[str, str]) -> None:
            if window.is_open:
                result = examination.registration(name) if examination.entry(name).registration else None
                window.show_result(result, refusals.get(name, ""))

        window.status.run(
            lambda progress: examination.register([name], remembered_options(), progress, by_landmarks), finish
        )

    def _close_window(self) -> None:
        if self.window_for_correcting and self.window_for_correcting.is_open:
            self.window_for_correcting.close()

    def _ask_save(self) -> None:
        examination = self._examination
        name = self.name
        suggestion = examination.folder / suggested_path(f"{name} registered", (), ".tif").name
        if path := ask_where_to_save(self, "Save the registered image", suggestion, IMAGE_FILES):
            self._status.save_image(path, partial(examination.registered, name, own_resolution(self._result)))

    def _ask_locate(self) -> None:
        if path := QFileDialog.getOpenFileName(self, f"Where is {self.name}?")[0]:
            self.locate(Path(path))

    def locate(self, path: Path) -> None:
        examination = self._examination
        name = self.name

        def finish(found: list[str]) -> None:
            for one in found:
                self._session.keeper.restore(one)
            self._status.say(f"Found {', '.join(found)}.")

        self._status.run(lambda _: examination.locate(name, path), finish)

    def _reporting_errors(self, action: Action) -> Action:
        def run() -> None:
            with self._status.reporting():
                action()

        return run


def _top_image(examination: Examination) -> str:
    """The one that was in view when the examination was left."""
    looks = examination.manifest.display.looks
    seen = [name for name, look in looks.items() if look.visible and name in examination.names]
    return seen[-1] if seen else examination.reference_name
