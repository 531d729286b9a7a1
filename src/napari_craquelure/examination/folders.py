"""Which folders open as an examination. Asking loads no registration code."""

from pathlib import Path

from napari_craquelure.examination.manifest import MANIFEST
from napari_craquelure.io.folders import REGISTERED

_RECORDS = f"{REGISTERED}.json", "_registration.json"


def holds_examination(path: Path) -> bool:
    return path.is_dir() and ((path / MANIFEST).is_file() or bool(records_in(path)))


def records_in(folder: Path) -> dict[Path, Path]:
    """Each registered image, with its record."""
    images = {image.name.removesuffix(f"{REGISTERED}.tif"): image for image in folder.glob(f"*{REGISTERED}.tif")}
    pairs = ((images[stem], folder / f"{stem}{ending}") for stem in sorted(images) for ending in _RECORDS)
    return {image: record for image, record in pairs if record.is_file()}
