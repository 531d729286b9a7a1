"""CIELAB, by an image's ICC profile."""

import imagecodecs
import numpy as np

SRGB = imagecodecs.cms_profile("srgb")
_LAB = imagecodecs.cms_profile("lab4")
_RELATIVE_COLORIMETRIC = 1


def to_lab(values: np.ndarray, profile: bytes = SRGB) -> np.ndarray:
    """In hundreds, so that lightness runs from 0 to 1."""
    return _converted(values, (profile, _LAB), ("rgb", "lab")) / 100


def from_lab(lab: np.ndarray, profile: bytes = SRGB) -> np.ndarray:
    return _converted(100 * lab, (_LAB, profile), ("lab", "rgb")).clip(0, 1)


def _converted(values: np.ndarray, profiles: tuple[bytes, bytes], spaces: tuple[str, str]) -> np.ndarray:
    return imagecodecs.cms_transform(
        np.ascontiguousarray(values, np.float32),
        *profiles,
        colorspace=spaces[0],
        outcolorspace=spaces[1],
        outdtype=np.float32,
        intent=_RELATIVE_COLORIMETRIC,
    )
