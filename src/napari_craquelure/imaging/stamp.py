"""What tells whether a file is still the one that was read."""

from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """The state of a file when it was read."""

    path: Path
    size: int
    modified_ns: int
