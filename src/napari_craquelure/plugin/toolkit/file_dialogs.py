"""Asking where to save."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_craquelure.io.files import plain_name

IMAGE_FILES = "TIFF (*.tif);;PNG (*.png);;JPEG (*.jpg);;OME-Zarr (*.zarr)"
FIGURE_FILES = "PNG (*.png);;PDF (*.pdf);;SVG (*.svg);;TIFF (*.tif);;JPEG (*.jpg)"
TABLE_FILES = "CSV (*.csv)"
LEARNT_FILES = "Safetensors (*.safetensors)"
_SHORT_SUFFIXES = {".tiff": ".tif", ".jpeg": ".jpg"}


def ask_where_to_save(parent: QWidget, title: str, suggestion: Path, kinds: str) -> Path | None:
    """A name that lacks a suffix of these `kinds` gets that of the chosen one. None if the user cancels."""
    chosen, kind = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)
    if not chosen:
        return None
    suffix = Path(chosen).suffix.lower()
    if f"*{_SHORT_SUFFIXES.get(suffix, suffix)})" in kinds:
        return Path(chosen)
    completed = Path(chosen + kind.partition("*")[2].rstrip(")"))
    # The dialog has not asked whether to replace a file of the completed name.
    return ask_where_to_save(parent, title, completed, kinds) if completed.exists() else completed


def suggested_path(name: str, sources: tuple[Path, ...], suffix: str) -> Path:
    """Beside the first source."""
    return (sources[0].parent if sources else Path.home()) / f"{plain_name(name)}{suffix}"
