"""The Prints widget."""

from pathlib import Path
from typing import TYPE_CHECKING

import napari.viewer
import numpy as np
from magicgui.widgets import CheckBox
from napari.layers import Layer

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.transform import affine, stretching
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.derived import derived_layers, replace_layers
from napari_craquelure.plugin.layers.images import image_of, layer_data
from napari_craquelure.plugin.layers.placement import boxes_on, placed_like, size_of
from napari_craquelure.plugin.toolkit.choosers import chosen_path, folder_chooser, layer_chooser, two_choosers
from napari_craquelure.plugin.toolkit.layout import button, form, section
from napari_craquelure.plugin.toolkit.panel import PageButton, Panel, describe_skipped
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.prints import Census, Comparison

_BOXES = "illustrations"


class PrintsWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        tip = "If it has several illustrations, select the box of the one that you mean."
        self.page = layer_chooser(viewer, "Page", "A scanned page.")
        self.first, self.second = two_choosers(viewer, ("First", tip), ("Second", tip))
        self.folder = folder_chooser("Pages in", "The folder of pages and books, with its subfolders.")
        self.output = folder_chooser("Save in", "The folder for the table and the gallery.")
        self.cropped = CheckBox(text="each image is one illustration")
        self.subjects = CheckBox(text="group by subject", value=True, tooltip="Downloads a model of 813 MB, once.")
        self.model = folder_chooser("Model in", "Optional: a folder that holds the subject model, to work offline.")
        self.gallery = PageButton("Open the gallery", "By subject, motif, block and wear, in your browser.")
        self.arrange(
            form(self.page),
            button("Find illustrations", "The boxes can be moved, added to and deleted.", self.find),
            self.status,
            section(
                "Two impressions",
                form(self.first, self.second),
                button("Compare impressions", "One block or a copy? Which is less worn?", self.compare),
            ),
            section(
                "A whole collection",
                form(self.folder, self.output, self.cropped, self.subjects, self.model),
                button("Take the census", "Pages that are open keep their boxes as you left them.", self.take_census),
                self.gallery,
            ),
        )

    def find(self) -> None:
        page = self.page.value

        def work(_: Progress) -> np.ndarray:
            if page is None:
                raise CraquelureError("Open a page first.")
            return cq.prints.find_illustrations(image_of(page))

        def finish(boxes: np.ndarray) -> None:
            look = {"face_color": "transparent", "edge_color": "orange", "edge_width": max(size_of(page)) / 300}
            settings = {"name": f"{page.name} {_BOXES}", "ndim": 2, **look, **placed_like(page)}
            replace_layers(self.viewer, page, {_BOXES: ([Box(*box).corners for box in boxes], settings, "shapes")})
            self.status.say(f"Illustrations: {len(boxes)}.")

        self.status.run(work, finish)

    def compare(self) -> None:
        with self.status.reporting():
            first, second = self.first.value, self.second.value
            if first is None or first is second:
                raise CraquelureError("Open two impressions, and choose one as the first and one as the second.")
            box = self._meant(first)
            images = cropped(image_of(first), box), cropped(image_of(second), self._meant(second))

            def finish(comparison: Comparison) -> None:
                shift = affine(np.eye(2), box.origin + comparison.first_box.origin)
                place = placed_like(first, shift @ stretching(comparison.wear.shape, comparison.first_box.shape))
                pictures = comparison.pictures()
                layers = {one.name: layer_data(one, visible=one is pictures[-1], **place) for one in pictures}
                replace_layers(self.viewer, first, layers)
                first.visible = True
                second.visible = False
                self.status.say(str(comparison))

            self.status.run(lambda _: cq.prints.compare_impressions(*images), finish)

    def take_census(self) -> None:
        folder, output, model = map(chosen_path, (self.folder, self.output, self.model))
        is_cropped = self.cropped.value
        subjects = self.subjects.value
        boxes = {
            source: boxes_on(drawn, page)
            for page in self.page.choices
            if (drawn := derived_layers(self.viewer, page).get(_BOXES))
            for source in image_of(page).sources[:1]
        }

        def work(progress: Progress) -> tuple[Census, Path]:
            if folder is None or output is None:
                raise CraquelureError("Choose the folder of pages, and where to save.")
            census = cq.prints.take_census(
                folder, boxes, cropped_already=is_cropped, subjects=subjects, model=model, progress=progress
            )
            return census, cq.prints.write_census(output, census)

        def finish(outcome: tuple[Census, Path]) -> None:
            census, gallery = outcome
            tone = "check" if census.unreadable or census.subject_problem else "plain"
            self.status.say(f"{census} Saved {gallery.name} and its table.{describe_skipped(census.unreadable)}", tone)
            self.gallery.offer(gallery)

        self.status.run(work, finish)

    def _meant(self, page: Layer) -> Box:
        """The page's selected or only box, or all of it if it has none, to be looked through."""
        drawn = derived_layers(self.viewer, page).get(_BOXES)
        boxes = boxes_on(drawn, page) if drawn else []
        if len(boxes) > 1 and drawn:
            if len(drawn.selected_data) != 1:
                raise CraquelureError(f"Select one of the boxes in the layer {drawn.name}.")
            return boxes[next(iter(drawn.selected_data))]
        return boxes[0] if boxes else Box.of(size_of(page))
