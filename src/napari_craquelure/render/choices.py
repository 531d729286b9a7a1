"""The choices in drawing an image. Importing them loads no image library."""

from typing import Literal

Interpolation = Literal["cubic", "linear", "nearest"]
