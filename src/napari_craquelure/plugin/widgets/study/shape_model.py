"""The Shape model widget."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari.viewer
import numpy as np
from magicgui.widgets import ComboBox, FileEdit, FloatSlider, SpinBox
from napari.layers import Labels, Layer, Points, Surface
from qtpy.QtCore import QTimer

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.plugin.layers.derived import ROLE, derived_layers, replace_layers
from napari_craquelure.plugin.toolkit.choosers import chosen_path, layer_chooser
from napari_craquelure.plugin.toolkit.file_dialogs import LEARNT_FILES, TABLE_FILES, suggested_path
from napari_craquelure.plugin.toolkit.layout import button, form, row, section
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.plugin.widgets.study.shape_layers import (
    NUMBER,
    clicks_layer,
    mask_on,
    outline,
    points_on,
    rings,
    scored,
    subject_of,
)
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.shapes import ShapeFit, ShapeModel

_SLIDERS = 4


class ShapeModelWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        self.model: ShapeModel | None = None
        self.last: tuple[Any, ShapeFit] | None = None  # the image or volume, and its fit
        self.examples: list[tuple[Any, np.ndarray, np.ndarray | None]] = []  # with landmarks and faces
        self.masked: list[tuple[Any, np.ndarray]] = []
        self.image = layer_chooser(
            viewer, "Image", "The image or volume to find the shape in, or to take an example from."
        )
        self.file = FileEdit(label="Model or table", tooltip="A saved model, or a table or TPS file to learn one from.")
        self.y_axis = ComboBox(
            label="Its y counts",
            tooltip="Only for a table that leaves this open.",
            choices=[("as usual for its kind", ""), ("down from the top", "down"), ("up from the bottom", "up")],
        )
        self.marked = layer_chooser(
            viewer, "Its shape", "Labels that cover the object; Points, always in one order; or a Surface.", _is_example
        )
        self.modes = [FloatSlider(label=f"Mode {mode + 1}", min=-3, max=3, step=0.1) for mode in range(_SLIDERS)]
        self.number = SpinBox(
            label="Landmark", tooltip="The one that your next click places, and whose candidates are shown."
        )
        self.using = section(
            "Modes and landmarks",
            form(*self.modes, self.number),
            row(
                button("Click it", "Click in the image where this landmark lies.", self.start_clicking),
                button(
                    "Candidates", "Show where it may lie, in green where the image looks right.", self.show_candidates
                ),
            ),
        )
        self.arrange(
            form(self.image, self.file, self.y_axis),
            row(
                button("Load", "Open the model, or learn it from the table.", self.load),
                button("Fit", "Search near the shape that is shown.", self.fit),
                button("Save fit…", "Save the landmarks, and the uncertainty of each.", self._ask_save_fit),
            ),
            self.status,
            self.using,
            section(
                "Learn from layers",
                form(self.marked),
                row(
                    button("Add example", "Take this image and its shape as one more example.", self.add_example),
                    button("Learn", "Learn a model from the examples that you added.", self.learn),
                    button("Forget", "Drop the examples that you added.", self.forget),
                ),
            ),
            button("Save model…", "Keep the model for another day.", self._ask_save),
        )
        # Showing changes layers, which must wait until napari has finished with the click.
        self._show_soon = QTimer(self, singleShot=True, timeout=self.show_shape)
        for slider in self.modes:
            slider.changed.connect(self.show_shape)
        self.number.changed.connect(self._on_number)

    def load(self) -> None:
        path = chosen_path(self.file)
        y_axis = self.y_axis.value or None

        def work(progress: Progress) -> ShapeModel:
            if path is None:
                raise CraquelureError("Choose a saved model or a table of examples.")
            if path.suffix.lower() == ".safetensors":
                return cq.shapes.ShapeModel.load(path)
            return cq.shapes.learn_from_table(path, y_axis=y_axis, progress=progress)

        self.status.run(work, self._use)

    def add_example(self) -> None:
        with self.status.reporting():
            if (marked := self.marked.value) is None:
                raise CraquelureError("Paint the object in a Labels layer, mark it in a Points layer, or open a mesh.")
            image = self.image.value
            subject = subject_of(image, marked.ndim)
            of_the_other_kind = self.examples if isinstance(marked, Labels) else self.masked
            if of_the_other_kind:
                raise CraquelureError("The examples must be all masks or all landmarks. Press Forget to start again.")
            if isinstance(marked, Labels):
                self.masked.append((subject, mask_on(marked, image)))
                self.status.say(f"Examples: {len(self.masked)}.")
                return
            vertices, faces = (marked.vertices, marked.faces) if isinstance(marked, Surface) else (marked.data, None)
            self.examples.append((subject, points_on(vertices, marked, image, marked.ndim), faces))
            self.status.say(f"Examples: {len(self.examples)}. The last has {len(vertices)} landmarks.")

    def forget(self) -> None:
        self.examples.clear()
        self.masked.clear()
        self.status.say("Examples: 0.")

    def learn(self) -> None:
        examples = list(self.examples)
        masked = list(self.masked)

        def work(progress: Progress) -> ShapeModel:
            if masked:
                images, masks = zip(*masked, strict=True)
                return cq.shapes.ShapeModel.from_masks(images, masks, progress=progress)
            if not examples:
                raise CraquelureError("Add three examples or more first.")
            images, landmarks, faces = zip(*examples, strict=True)
            return cq.shapes.ShapeModel.train(images, landmarks, faces[0], progress=progress)

        self.status.run(work, self._use)

    def show_shape(self) -> None:
        """As the sliders and the clicks have it."""
        with self.status.reporting():
            model, layer, subject, start, clicks = self._state()
            shape = model.posterior(subject, clicks, start) if clicks else start
            self._show(layer, {"shape": outline(layer, shape, model.cells)})

    def start_clicking(self) -> None:
        with self.status.reporting():
            _, layer, _, start, _ = self._state()
            if (clicks := derived_layers(self.viewer, layer).get("clicks")) is None:
                (clicks,) = replace_layers(self.viewer, layer, {"clicks": clicks_layer(layer, start)})
                clicks.events.data.connect(self._on_click)
            self._on_number()
            self.viewer.layers.selection.active = clicks
            clicks.mode = "add"

    def show_candidates(self) -> None:
        with self.status.reporting():
            model, layer, subject, start, clicks = self._state()
            number = self.number.value
            self.status.run(
                lambda _: model.candidates(subject, number, clicks, start),
                lambda found: self._show(layer, {"candidates": scored(layer, "candidates", *found, start)}),
            )

    def fit(self) -> None:
        with self.status.reporting():
            model, layer, subject, start, clicks = self._state()

            def finish(fit: ShapeFit) -> None:
                self.last = subject, fit
                voxel = np.mean(subject.spacing) if model.dimensions == 3 else 1
                layers = {
                    "shape": outline(layer, fit.landmarks, model.cells, fit.distances),
                    "uncertainty": rings(layer, fit.landmarks, fit.uncertainty / voxel),
                    "fit": scored(layer, "fit", fit.landmarks, fit.distances, start),
                }
                self._show(layer, layers)
                self.status.say(str(fit), "good" if fit.sure else "check")

            self.status.run(lambda progress: model.fit(subject, start, clicks, progress=progress), finish)

    def save(self, path: Path) -> None:
        self.status.save(path, lambda _: self._require_model().save(path))

    def save_fit(self, path: Path) -> None:
        if last := self.last:
            subject, fit = last
            table = chosen_path(self.file)
            name = subject.sources[0].name if subject.sources else subject.name
            self.status.save(path, lambda _: cq.shapes.write_fit(path, fit, name, [table] if table else []))

    def _use(self, model: ShapeModel) -> None:
        self.model = model
        self.number.max = len(model.usual_place) - 1
        for mode, slider in enumerate(self.modes):
            slider.enabled = mode < len(model.shapes.modes)
        self.status.say(str(model))
        if self.image.value is not None:
            self.show_shape()

    def _require_model(self) -> ShapeModel:
        if self.model is None:
            raise CraquelureError("Load a model, or learn one, first.")
        return self.model

    def _state(self) -> tuple[ShapeModel, Layer, Any, np.ndarray, dict[int, np.ndarray]]:
        model = self._require_model()
        layer = self.image.value
        subject = subject_of(layer, model.dimensions)
        clicks = {}
        if drawn := derived_layers(self.viewer, layer).get("clicks"):
            points = points_on(drawn.data, drawn, layer, model.dimensions)
            clicks = dict(zip(map(int, drawn.features[NUMBER]), points, strict=True))
        return model, layer, subject, model.instance(subject, [slider.value for slider in self.modes]), clicks

    def _show(self, image: Layer, layers: dict) -> None:
        """Without taking the user away from the layer in which they are clicking."""
        active = self.viewer.layers.selection.active
        mode = getattr(active, "mode", None)
        replace_layers(self.viewer, image, layers)
        if active is not None and active.metadata.get(ROLE) == "clicks":
            self.viewer.layers.selection.active = active
            active.mode = mode

    def _on_click(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._show_soon.start()

    def _on_number(self) -> None:
        if self.image.value and (clicks := derived_layers(self.viewer, self.image.value).get("clicks")):
            clicks.selected_data = set()
            clicks.feature_defaults = {NUMBER: self.number.value}

    def _ask_save(self) -> None:
        self.ask_to_save("the model", suggested_path("shape model", (), ".safetensors"), LEARNT_FILES, self.save)

    def _ask_save_fit(self) -> None:
        if self.last is None:
            self.status.say("Fit the model first.", "error")
        else:
            self.ask_to_save(
                "the fit",
                suggested_path(f"{self.last[0].name} fit", self.last[0].sources, ".csv"),
                TABLE_FILES,
                self.save_fit,
            )


def _is_example(layer: Layer) -> bool:
    return isinstance(layer, Labels | Points | Surface) and layer.metadata.get(ROLE) in (None, "fit")
