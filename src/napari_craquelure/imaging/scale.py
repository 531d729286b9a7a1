"""How large a pixel is on the object, and when that may be believed."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

BY_THE_USER = "set by the user"
_SQUARE_WITHIN = 0.005  # of the side: more than rounding in a file's tags
_AGREEING_WITHIN = 0.03  # a radiograph is magnified by about this much, and a photograph has perspective


@dataclass(frozen=True)
class Spacing:
    """What somebody says of a pixel's size. `source` is a phrase for users, such as "from the DICOM header"."""

    height_mm: float
    width_mm: float
    source: str
    physical: bool = True  # False for a print resolution, which need not say anything of the object

    @property
    def is_square(self) -> bool:
        return math.isclose(self.height_mm, self.width_mm, rel_tol=_SQUARE_WITHIN)

    @property
    def is_scale(self) -> bool:
        """Whether lengths may be given in millimetres by this alone."""
        return self.physical and self.is_square

    @property
    def mm(self) -> float:
        """The side of a square pixel of the same area."""
        return self.width_mm if self.height_mm == self.width_mm else math.sqrt(self.height_mm * self.width_mm)

    def times(self, down: float, across: float | None = None) -> Spacing:
        """That of pixels which are so many times as large."""
        return replace(self, height_mm=float(self.height_mm * down), width_mm=float(self.width_mm * (across or down)))


class Measured(Protocol):
    """An `Image`, or what a registration remembers of one."""

    @property
    def pixel_size_mm(self) -> float | None: ...
    @property
    def scale_source(self) -> str: ...
    @property
    def stated_spacing(self) -> Spacing | None: ...


def describe(scale: Spacing | None) -> str:
    """For users, as "0.05 mm a pixel, from the DICOM header". Empty if there is no scale."""
    return f"{scale.mm:.4g} mm a pixel, {scale.source}" if scale else ""


def spacing_of(image: Measured) -> Spacing | None:
    """The image's scale if it has one, or else what its file stated."""
    if image.pixel_size_mm:
        return Spacing(image.pixel_size_mm, image.pixel_size_mm, image.scale_source or BY_THE_USER)
    return image.stated_spacing


def agreed_spacing(reference: Spacing | None, moving: Spacing | None, zoom: float) -> Spacing | None:
    """The physical size of a reference pixel, given that it spans `zoom` moving pixels.

    None if neither image has a physical size and their print resolutions don't confirm each other, or if both have one
    and the registration contradicts them.
    """
    carried = moving and replace(moving, height_mm=moving.mm, width_mm=moving.mm).times(zoom)
    physical = [spacing for spacing in (reference, carried) if spacing and spacing.physical]
    if len(physical) == 1:
        return physical[0]
    if not (reference and moving and carried) or not math.isclose(reference.mm, carried.mm, rel_tol=_AGREEING_WITHIN):
        return None
    if physical:
        return reference
    # Two exports of one size from one program have the same tag, whatever they show. That is no second witness.
    if math.isclose(reference.mm, moving.mm, rel_tol=_SQUARE_WITHIN):
        return None
    return replace(reference, source="from the resolutions of two images, which agree", physical=True)


def agreed_scale(reference: Measured, moving: Measured, zoom: float) -> Spacing | None:
    """The scale of a registration's reference, as `.mm` and `.source`; None if there is none that deserves trust.

    `zoom` is the number of moving pixels for each reference pixel.
    """
    spacing = agreed_spacing(spacing_of(reference), spacing_of(moving), zoom)
    return spacing if spacing and spacing.is_scale else None
