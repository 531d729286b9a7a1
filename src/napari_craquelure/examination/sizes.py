"""Lengths and areas in words, to no more digits than they are good for."""

import math

import numpy as np


def describe_length(pixels: float, pixel_size_mm: float | None, bound_px: float | None = None, digits: int = 3) -> str:
    step = pixel_size_mm or 1
    unit = "mm" if pixel_size_mm else "px"
    if not bound_px or not math.isfinite(bound_px):
        unknown_bound = " ± ?" if bound_px else ""
        return f"{_rounded(pixels * step, digits)}{unknown_bound} {unit}"
    # The bound is rounded up to one digit, or two if it starts with 1 or 2, and the length ends at the same place.
    decimals = max(0, -math.floor(math.log10(bound_px * step / 3)))
    bound = math.ceil(bound_px * step * 10**decimals) / 10**decimals
    return f"{pixels * step:.{decimals}f} ± {bound:.{decimals}f} {unit}"


def describe_area(pixels: float, pixel_size_mm: float | None) -> str:
    return f"{_rounded(pixels * pixel_size_mm**2)} mm²" if pixel_size_mm else f"{_rounded(pixels)} px²"


def _rounded(value: float, digits: int = 3) -> str:
    """To so many significant digits, but never beyond the units."""
    if value >= 10 ** (digits - 1):
        return f"{value:.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")
