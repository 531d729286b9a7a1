"""The Collection widget."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import napari.viewer
import numpy as np
from magicgui.widgets import FileEdit, LineEdit
from napari.layers import Layer, Shapes

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import in_colour, rescaled
from napari_craquelure.io.download import download_image, is_url
from napari_craquelure.plugin.layers.derived import REGISTRATION
from napari_craquelure.plugin.layers.images import LayerData, image_of, layer_data, open_layer
from napari_craquelure.plugin.layers.placement import boxes_on
from napari_craquelure.plugin.layers.results import add_result, registered_layer
from napari_craquelure.plugin.toolkit.choosers import chosen_path, folder_chooser, layer_chooser, table_chooser
from napari_craquelure.plugin.toolkit.file_dialogs import TABLE_FILES
from napari_craquelure.plugin.toolkit.gallery import Gallery
from napari_craquelure.plugin.toolkit.layout import button, form, row, section
from napari_craquelure.plugin.toolkit.panel import Panel, describe_skipped
from napari_craquelure.progress import Progress, part

if TYPE_CHECKING:
    from napari_craquelure.collection import Collection, Duplicate, Hit

_LISTED = 500  # pairs; the saved table has them all
_SURE_COLOUR = (255, 220, 0)
_ALIKE_COLOUR = (90, 160, 255)


class CollectionWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        self.collection: Collection | None = None
        self.hits: list[Hit] = []
        self.duplicates: list[Duplicate] = []
        self.folder = folder_chooser("Collection", "The folder of images to search, with its subfolders.")
        self.catalogue = table_chooser("Catalogue", "Optional: a table with a row for each file.")
        self.query = layer_chooser(viewer, "Look for", "A photograph, a detail, an infrared image or an X-ray.")
        self.region = layer_chooser(
            viewer, "Only within", "Draw a box in a Shapes layer.", lambda layer: isinstance(layer, Shapes), True
        )
        self.address = FileEdit(label="Or a file or URL", tooltip="If given, this is looked for instead.")
        self.column = LineEdit(label="Id column", tooltip="If the objects' ids are not under object, id or accession.")
        self.results = Gallery("Click a hit to open it, registered to the query, in Compare.", self.open_hit)
        self.pairs = Gallery("Click a pair to compare it.", self.open_pair)
        self.arrange(
            form(self.folder, self.catalogue, self.query, self.region, self.address),
            row(
                button("Search", "The first search indexes the folder, at about six images a second.", self.search),
                button("Update index", "Take in the files that have come, gone or changed.", self.update_index),
            ),
            self.status,
            self.results,
            section(
                "Duplicates",
                form(self.column),
                row(
                    button("Find duplicates", "List the images that show one object under two ids.", self.audit),
                    button("Save…", "Save the list as a table.", self._ask_save),
                ),
                self.pairs,
            ),
        )
        for chooser in (self.folder, self.catalogue):
            chooser.changed.connect(self._forget)

    def update_index(self) -> None:
        self._forget()
        paths = self._paths()
        self.status.run(
            lambda progress: self._open_index(*paths, progress),
            lambda one: self._report(f"{len(one)} images are indexed."),
        )

    def search(self) -> None:
        paths = self._paths()
        address = self.address.line_edit.value.strip()
        layer = self.query.value
        drawn = boxes_on(self.region.value, layer) if self.region.value and layer and not address else []

        def work(progress: Progress) -> tuple[LayerData | None, list[Hit]]:
            if not address and layer is None:
                raise CraquelureError("Open an image to look for, or give its file or URL.")
            query = _fetch(address, progress) if address else image_of(layer)
            collection = self._open_index(*paths, part(progress, 0, 0.9))
            hits = collection.search(query, drawn[-1] if drawn else None, progress=part(progress, 0.9, 1))
            return layer_data(query) if address else None, hits

        def finish(outcome: tuple[LayerData | None, list[Hit]]) -> None:
            query, self.hits = outcome
            self._asked = open_layer(self.viewer, query) if query else layer
            self.results.fill((_outlined(hit), _caption(hit)) for hit in self.hits)
            self._report(_describe_hits(self.hits))

        self.status.run(work, finish)

    def open_hit(self, index: int) -> None:
        hit = self.hits[index]

        def show(layers: list[Layer]) -> None:
            if hit.overlays:
                self._compare(self._asked, layers[0], hit.matches)
            else:
                self.status.say(f"Opened {hit.path.name}. It is another view, so it can't be laid over the query.")

        self._open([hit.path], show)

    def open_pair(self, index: int) -> None:
        pair = self.duplicates[index]
        self._open([pair.second, pair.first], lambda layers: self._compare(layers[0], layers[1], None))

    def audit(self) -> None:
        paths = self._paths()
        column = self.column.value.strip()

        def work(progress: Progress) -> list[Duplicate]:
            collection = self._open_index(*paths, part(progress, 0, 0.3))
            return cq.collection.find_duplicates(collection, column, progress=part(progress, 0.3, 1))

        def finish(duplicates: list[Duplicate]) -> None:
            self.duplicates = duplicates
            self.pairs.fill(
                (None, f"{one.kind}: {one.first.name} and {one.second.name}") for one in duplicates[:_LISTED]
            )
            self._report(f"Pairs found: {len(duplicates)}.")

        self.status.run(work, finish)

    def save(self, path: Path) -> None:
        if collection := self.collection:
            self.status.save(path, lambda _: cq.collection.write_duplicates(path, self.duplicates, collection))

    def _open(self, paths: list[Path], then: Callable[[list[Layer]], None]) -> None:
        self.status.run(
            lambda _: [layer_data(cq.read_image(path)) for path in paths],
            lambda read: then([open_layer(self.viewer, data) for data in read]),
        )

    def _compare(self, reference: Layer, moving: Layer, landmarks: cq.Matches | None) -> None:
        if moving is reference:
            raise CraquelureError("This hit is the query itself.")

        def work(progress: Progress) -> dict:
            result = cq.register(image_of(reference), image_of(moving), landmarks=landmarks, progress=progress)
            return registered_layer(reference, moving, result, "reference")

        def finish(layers: dict) -> None:
            registered = add_result(self.viewer, moving, layers)[0]
            quality = registered.metadata[REGISTRATION].quality
            self.status.say(str(quality), quality.verdict)
            self.workspace = cq.compare(self.viewer, [reference, registered])

        self.status.run(work, finish)

    def _paths(self) -> tuple[Path | None, Path | None]:
        return chosen_path(self.folder), chosen_path(self.catalogue)

    def _open_index(self, folder: Path | None, catalogue: Path | None, progress: Progress) -> Collection:
        if folder is None:
            raise CraquelureError("Choose the collection's folder first.")
        if self.collection is None:
            self.collection = cq.collection.Collection.build(folder, None, catalogue, progress=progress)
        return self.collection

    def _forget(self) -> None:
        self.collection = None
        self.duplicates = []
        self.pairs.fill([])

    def _report(self, text: str) -> None:
        problems = describe_skipped(self.collection.unreadable) if self.collection else ""
        self.status.say(text + problems, "check" if problems else "plain")

    def _ask_save(self) -> None:
        if self.collection is None or not self.duplicates:
            self.status.say("There are no duplicates to save.")
        else:
            self.ask_to_save("the duplicates", self.collection.folder / "duplicates.csv", TABLE_FILES, self.save)


def _fetch(address: str, progress: Progress) -> Image:
    return download_image(address, progress) if is_url(address) else cq.read_image(address)


def _describe_hits(hits: list[Hit]) -> str:
    if not hits:
        return "Nothing in this collection matches."
    sure = sum(hit.sure for hit in hits)
    return f"Sure hits: {sure}." + (f" Look-alikes: {len(hits) - sure}." if sure < len(hits) else "")


def _outlined(hit: Hit) -> np.ndarray:
    pixels = in_colour(hit.preview).copy()
    corners = rescaled(hit.outline, hit.size, pixels.shape[:2]).clip(3, np.subtract(pixels.shape[:2], 4))
    colour = _SURE_COLOUR if hit.sure else _ALIKE_COLOUR
    return cv2.polylines(pixels, [corners[:, ::-1].astype(np.int32)], True, colour, max(pixels.shape) // 70)


def _caption(hit: Hit) -> str:
    facts = [f"{name}: {value[:80]}" for name, value in hit.record.items() if value != hit.path.name]
    verdict = "Sure" if hit.sure else "Only a look-alike"
    return "\n".join([hit.path.name, f"{verdict} (score {hit.score:.0f})", *facts[:5]])
