"""Save a registration's results."""

from itertools import count
from pathlib import Path

import napari_craquelure as cq
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.widgets.panel import suggested_path
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.result import Registration


def save_all(folder: Path, name: str, images: dict[str, Image], result: Registration, progress: Progress) -> list[Path]:
    """Write each image, named after its role, and the record. Nobody chose these names, so no file is replaced."""
    stem = suggested_path(name, (), "").name
    for attempt in count(1):
        prefix = stem if attempt == 1 else f"{stem}_{attempt}"
        paths = [folder / f"{prefix}_{role}.tif" for role in images] + [folder / f"{prefix}_registration.json"]
        if not any(path.exists() for path in paths):
            break
    for index, image in enumerate(images.values()):
        cq.write_image(paths[index], image, progress=part(progress, index / len(images), (index + 1) / len(images)))
    cq.save_registration(paths[-1], result)
    return paths
