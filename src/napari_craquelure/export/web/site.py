"""Write the folder."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.examination.examination import Examination
from napari_craquelure.examination.naming import free_name
from napari_craquelure.export.web.contents import describe_finding, describe_plate, describe_view
from napari_craquelure.export.web.iiif import Json, Publication
from napari_craquelure.export.web.plates import Plate, plates_of
from napari_craquelure.export.web.tiles import TileWriter
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.io.files import PathLike, make_folder, printable, refuse_to_overwrite
from napari_craquelure.io.outputs import Outputs
from napari_craquelure.io.pages import write_page
from napari_craquelure.progress import Progress, part, silent

_ASSETS = "style.css", "plate.js", "stage.js", "steering.js", "page.js"
_ADDRESS = re.compile(r"https?://[^\s/?#@]+(/[^?#]*)?", re.IGNORECASE)


def export_web(
    folder: PathLike,
    examination: Examination,
    *,
    title: str | None = None,
    address: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Write a folder whose index.html shows the examination, offline or on any static host. Gives that file's path.

    Args:
        folder: New, empty, or an earlier web export of this painting that nobody has changed.
        examination: Its registered images, findings and saved views are shown.
        title: Of the page. By default it is the name of the examination's folder.
        address: Where the folder will be published. Only other IIIF viewers need it.
        progress: Is told how far it is, and may raise `Cancelled`, which leaves nothing behind.

    >>> cq.export_web("site", examination)
    >>> cq.export_web("site", examination, address="https://example.org/paintings/portrait")
    """
    prefix = _id_prefix(address)
    folder = Path(folder).resolve()
    refuse_to_overwrite(folder, examination.sources)
    outputs = Outputs((folder,), f"web {examination.entry(examination.reference_name).original.checksum}")
    if not (_is_empty_folder(folder) or outputs.are_replaceable()):
        raise FileError(f"{folder.name} holds other files, which would be lost. Export into a new folder.")
    make_folder(folder.parent)
    with outputs.writing() as (draft,):
        _write_site(draft, examination, printable(title or examination.folder.name), prefix, progress)
        progress(1, "Finishing")
        if _is_empty_folder(folder):
            folder.rmdir()
    return folder / "index.html"


def _write_site(folder: Path, examination: Examination, title: str, prefix: str, progress: Progress) -> None:
    # Taken now, since the user may work on while the tiles are made.
    manifest = examination.manifest
    findings = examination.findings
    scale = examination.scale
    pixel_size_mm = examination.pixel_size_mm
    totals = examination.totals
    names = examination.registered_names

    plates, descriptions = _write_tiles(folder, examination, names, progress)
    publication = Publication(prefix, plates)
    for tiles in plates:
        _write_json(folder / tiles / "info.json", publication.image_information(tiles))
    _write_json(folder / "manifest.json", publication.manifest(title, findings, pixel_size_mm))

    for asset in _ASSETS:
        (folder / asset).write_bytes(files("napari_craquelure").joinpath("templates", "web", asset).read_bytes())
    contents = {
        "tileSide": TILE,
        "pixelSizeMm": pixel_size_mm,
        "plates": descriptions,
        "findings": [describe_finding(finding, manifest.categories) for finding in findings],
        "views": [describe_view(name, view, list(plates.values())) for name, view in manifest.views.items()],
    }
    write_page(
        folder / "index.html",
        "web/index.html",
        title=title,
        contents=contents,
        scale=scale,
        totals=totals,
        colours=manifest.categories,
        unaligned=[name for name in manifest.images if name not in names],
    )


def _write_tiles(
    folder: Path, examination: Examination, names: list[str], progress: Progress
) -> tuple[dict[str, Plate], list[Json]]:
    """Gives the plates by their folders, and what the page must know of each."""
    plates: dict[str, Plate] = {}
    descriptions = []
    with ThreadPoolExecutor(2) as readers:  # a JPEG decodes on one core, so the next file is read meanwhile
        reading = [readers.submit(plates_of, examination, names[0])]
        for index, name in enumerate(names):
            share = part(progress, index / len(names), (index + 1) / len(names))
            share(0, f"Reading {name}")
            reading += [readers.submit(plates_of, examination, upcoming) for upcoming in names[index + 1 : index + 2]]
            bands = reading[index].result()
            for band, plate in enumerate(bands):
                # Links name a plate by its title, and two bands may have the same.
                plate = replace(plate, title=free_name(plate.title, [earlier.title for earlier in plates.values()]))
                place = f"iiif/{len(plates) + 1}"  # a name may hold anything, and a number suits every host
                tiles = TileWriter(folder / place, plate.shown)
                tiles.write(part(share, band / len(bands), (band + 1) / len(bands)), f"Tiling {plate.title}")
                plates[place] = plate
                descriptions.append(describe_plate(plate, place, tiles))
    return plates, descriptions


def _id_prefix(address: str | None) -> str:
    if not address:
        return ""
    if not _ADDRESS.fullmatch(address.strip()):
        raise CraquelureError("The address must be that of a folder on the web, such as https://example.org/portrait.")
    return quote(address.strip().removesuffix("index.html").rstrip("/"), safe=":/%[]") + "/"


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _write_json(path: Path, content: Json) -> None:
    path.write_text(json.dumps(content, indent=1), "utf-8")
