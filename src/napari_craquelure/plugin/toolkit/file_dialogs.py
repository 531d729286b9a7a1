"""Asking where to save."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_craquelure.io.files import plain_name

IMAGE_FILES = "TIFF (*.tif);;PNG (*.png);;JPEG (*.jpg);;OME-Zarr (*.zarr)"
TABLE_FILES, LEARNT_FILES = "CSV (*.csv)", "Safetensors (*.safetensors)"


def ask_where_to_save(parent: QWidget, title: str, suggestion: Path, kinds: str) -> Path | None:
    chosen, kind = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)
    if not chosen or f"*{Path(chosen).suffix.lower()})" in kinds or Path(chosen).suffix.lower() in (".tiff", ".jpeg"):
        return Path(chosen) if chosen else None
    completed = Path(chosen + kind.partition("*")[2].rstrip(")"))
    # The dialog has not asked whether to replace a file of the completed name.
    return ask_where_to_save(parent, title, completed, kinds) if completed.exists() else completed


def suggested_path(name: str, sources: tuple[Path, ...], suffix: str) -> Path:
    """Beside the first source."""
    return (sources[0].parent if sources else Path.home()) / f"{plain_name(name)}{suffix}"
