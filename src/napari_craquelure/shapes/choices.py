"""The choices that users have. Asking loads no heavy library."""

from typing import Literal

YAxis = Literal["down", "up"]
"""Which way y counts in a table: from the image's top row, or as in TPS files from its bottom edge."""
