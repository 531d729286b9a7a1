"""The dossier: a PDF of an examination's images, verdicts, condition map and findings. See docs/dossier.md."""

import json
import math
from datetime import date
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import typst

from napari_craquelure.campaign.pictures import CAPTIONS, draw_pictures
from napari_craquelure.campaign.summary import Summary
from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.examination import Examination
from napari_craquelure.examination.findings import Finding
from napari_craquelure.examination.sizes import describe_length
from napari_craquelure.export.report_plates import Plates
from napari_craquelure.export.shown import Placed, outline_of
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination, printable, writing
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.grid import Grid

# Along the longer side: about 250 dpi on the page.
_MAP_PX = 2048
_IMAGE_PX = 1536
_DETAIL_PX = 512
_ALL_DETAILS_PX = 250e6  # Details get smaller beyond this, which bounds the file, and the memory to make it.
_MOST_DETAILS = 10_000
_SURROUND = 1.6  # a detail's side, as a multiple of its finding's
_CLOSEST_LOOK = 100  # px of the reference
_DOUBT_COLOUR = "#ffb000"

Content = dict[str, Any]


def export_report(path: PathLike, examination: Examination, *, progress: Progress = silent) -> None:
    """Write the dossier: each image with its source and verdict, the condition map, and details of the findings.

    Args:
        path: A name that ends in .pdf.
        examination: Its unsaved work is included.
        progress: Called with the share done. It may raise `Cancelled`, and then nothing is written.

    >>> cq.export_report("portrait.pdf", examination)
    """
    check_destination(path, examination.sources, (".pdf",))
    details = len(examination.manifest.findings) * len(examination.registered_names)
    if details > _MOST_DETAILS:
        raise CraquelureError(
            f"A dossier holds up to {_MOST_DETAILS} details, one for each finding in each image. "
            f"This one would have {details}. Export the findings as a table instead."
        )
    with writing(path) as draft:
        folder = draft.parent
        content = _Dossier(examination, folder).gather(part(progress, 0, 0.9))
        progress(0.9, "Setting the pages")
        # As data, which the template only ever shows. Users' text never becomes part of its source.
        (folder / "content.json").write_text(printable(json.dumps(content, ensure_ascii=False)), "utf-8")
        template = folder / "dossier.typ"
        template.write_bytes((files("napari_craquelure") / "templates" / template.name).read_bytes())
        typst.compile(str(template), str(draft), font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])
        progress(1, "Saving")


class _Dossier:
    def __init__(self, examination: Examination, folder: Path):
        self._examination = examination
        self._findings = examination.findings
        self._colours = examination.categories
        self._totals = examination.totals
        self._plates = Plates(folder, examination.pixel_size_mm)
        self._placed = {name: Placed.of(examination, name) for name in examination.registered_names}
        self._reference, *others = self._placed
        self._results = {name: examination.registration(name) for name in others}

    def gather(self, progress: Progress) -> Content:
        examination = self._examination
        names = [self._reference, *(name for name in examination.names if name != self._reference)]
        images_share = len(names) / (len(names) + len(self._findings) / 4)
        images = []
        for index, name in enumerate(names):
            progress(images_share * index / len(names), f"Drawing {name}")
            images.append(self._describe_image(name))
        findings = []
        for index, finding in enumerate(self._findings):
            part(progress, images_share, 1)(index / len(self._findings), f"Drawing finding {finding.number}")
            findings.append(self._describe_finding(finding))
        qualities = [self._results[name].quality if name in self._results else None for name in names[1:]]
        return {
            "title": examination.folder.name,
            "made": f"Made on {date.today().isoformat()} by napari-craquelure {version('napari-craquelure')}",
            "scale": self._describe_scale(),
            "summary": Summary.of(qualities)._asdict(),
            "images": images,
            "condition": self._describe_condition() if findings else None,
            "findings": findings,
        }

    def _describe_scale(self) -> str:
        scale = self._examination.scale
        if scale is None:
            return "No scale is set, so sizes are in pixels of the reference."
        height, width = (describe_length(side, scale.pixel_size_mm) for side in self._placed[self._reference].box.shape)
        return f"The reference shows {height} by {width} (height by width). One of its pixels is {scale}."

    def _describe_image(self, name: str) -> Content:
        entry = self._examination.entry(name)
        original = self._examination.original(name)
        bands = "colour" if original.rgb else "grey"
        if original.is_cube:
            bands = f"{original.shape[2]} bands"
        file = Path(entry.original.path).name
        if entry.is_warped:
            file += " (a registered copy of a lost original)"
        facts = {
            "name": name,
            "kind": entry.kind,
            "file": file,
            "pixels": f"{entry.size[1]} wide, {entry.size[0]} high, {bands}, {8 * original.dtype.itemsize} bits",
            "checksum": entry.original.checksum,
            "checks": [],
        }
        if name not in self._placed:
            plate = self._plates.draw_unregistered(original, _IMAGE_PX)
            return facts | {"verdict": "failed", "remarks": [entry.refusal or "Not registered."], "plate": plate}
        placed = self._placed[name]
        grid = Grid.fitting(placed.box, _IMAGE_PX)
        if name == self._reference:
            return facts | {"verdict": "reference", "remarks": [], "plate": self._plates.draw(placed, grid)}
        result = self._results[name]
        remarks, places = _doubts(result)
        checks = draw_pictures(self._examination.reference, self._examination.registered(name), result)
        return facts | {
            "verdict": result.quality.verdict,
            "remarks": [*remarks, result.quality.figures],
            "plate": self._plates.draw(placed, grid, places),
            "checks": [self._plates.keep(jpeg, caption) for jpeg, caption in zip(checks, CAPTIONS, strict=True)],
        }

    def _describe_condition(self) -> Content:
        reference = self._placed[self._reference]
        outlines = [outline_of(finding, self._colours) for finding in self._findings]
        return {
            "plate": self._plates.draw(reference, Grid.fitting(reference.box, _MAP_PX), outlines),
            "totals": [
                {"category": category, "colour": self._colours.get(category, "#ffffff"), "count": total.count}
                | {"size": str(total)}
                for category, total in self._totals.items()
            ],
        }

    def _describe_finding(self, finding: Finding) -> Content:
        side = max(_CLOSEST_LOOK, _SURROUND * max(finding.box.shape))
        pixels = min(_DETAIL_PX, math.isqrt(int(_ALL_DETAILS_PX / len(self._findings) / len(self._placed))))
        grid = Grid.around(finding.box.centre + np.outer([-0.5, 0.5], [side, side]), side / pixels)
        outline = outline_of(finding, self._colours)._replace(label="")
        plates = {name: self._plates.draw(placed, grid, [outline]) for name, placed in self._placed.items()}
        row, column = finding.box.centre
        seen_in = " and ".join(filter(None, [finding.image, finding.end_image]))
        return {
            "number": finding.number,
            "category": finding.category,
            "colour": outline.colour,
            "size": finding.size,
            "place": f"Seen in {seen_in}, at x {column:.0f}, y {row:.0f} of the reference.",
            "note": finding.note,
            "plates": [plate | {"is_doubted": self._is_doubted(name)} for name, plate in plates.items() if plate],
            "outside": [name for name, plate in plates.items() if not plate],
        }

    def _is_doubted(self, name: str) -> bool:
        return name in self._results and self._results[name].quality.verdict != "good"


def _doubts(result: Registration) -> tuple[list[str], list[Outline]]:
    """The reasons for a verdict. Those that have a place are numbered, and so are their boxes."""
    remarks = []
    places: list[Outline] = []
    for doubt in result.quality.doubts:
        if doubt.place:
            places.append(Outline([Box(*doubt.place).corners], True, str(len(places) + 1), "", _DOUBT_COLOUR))
        remarks.append(f"{doubt.message} (Box {len(places)})" if doubt.place else doubt.message)
    return remarks or [result.quality.checked], places
