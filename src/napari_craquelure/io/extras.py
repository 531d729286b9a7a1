"""Libraries that are too heavy to install for everybody."""

from importlib import import_module
from typing import Any

from napari_craquelure.errors import FileError


def library(name: str, needed_for: str, extra: str = "formats") -> Any:
    """`needed_for` is a plural, such as "PDF files"."""
    try:
        return import_module(name)
    except ImportError as error:
        raise FileError(f'{needed_for} need more packages: pip install "napari-craquelure[{extra}]".') from error
