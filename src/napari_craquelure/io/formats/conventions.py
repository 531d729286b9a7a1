"""What image formats have in common: limits, orientation, resolution and colour models."""

import math

import imagecodecs
import numpy as np

from napari_craquelure.imaging.image import Pixels

LARGEST_PIXELS = 100_000_000_000
LARGEST_DECODED_BYTES = 4_000_000_000  # for what can only be decoded whole
READ_AT_ONCE_BYTES = 256_000_000
MM_PER_INCH = 25.4
MM_PER_UNIT = {"m": 1e3, "cm": 10, "mm": 1, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3, "nm": 1e-6}
MM_PER_UNIT |= {"meter": 1e3, "centimeter": 10, "millimeter": 1, "micrometer": 1e-3, "nanometer": 1e-6}
SIMULATED = "Simulated colours, made by napari-craquelure. This is not a photograph of the object."
_PLACEHOLDER_DPI = (1, 72, 96)


def check_size(shape: tuple[int, ...], bytes_each: int, whole: bool) -> None:
    if math.prod(shape) > LARGEST_PIXELS:
        raise ValueError(f"it claims to hold {math.prod(shape):.0e} values, and the limit is {LARGEST_PIXELS:.0e}")
    if whole and math.prod(shape) * bytes_each > LARGEST_DECODED_BYTES:
        raise ValueError(f"it would need {math.prod(shape) * bytes_each / 1e9:.0f} GB at once; save it as a tiled TIFF")


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undo a TIFF or Exif orientation, from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def pixel_size_mm(dpi: float | None, from_camera: bool) -> float | None:
    """A scanner's resolution is a measurement. A camera's, and a screen's 72, say nothing about the painting."""
    if not dpi or not math.isfinite(dpi) or dpi < 0 or from_camera or round(dpi, 1) in _PLACEHOLDER_DPI:
        return None
    return MM_PER_INCH / float(dpi)


def cmyk_to_rgb(inks: np.ndarray, profile: bytes | None) -> np.ndarray:
    if profile:
        return _to_srgb(inks[..., :4], profile, "cmyk", inks.dtype)
    full = np.iinfo(inks.dtype).max
    return np.asarray(np.rint((full - inks[..., :3]) * (1 - inks[..., 3:4] / np.float32(full))), inks.dtype)


def lab_to_rgb(stored: np.ndarray) -> np.ndarray:
    """From TIFF's CIELAB, in which a* and b* are signed."""
    unsigned, signed = (stored.view(f"{kind}{stored.itemsize}") for kind in "ui")
    lab = np.dstack(
        [unsigned[..., 0] * (100 / np.iinfo(unsigned.dtype).max), signed[..., 1:3] / 256 ** (stored.itemsize - 1)]
    )
    return _to_srgb(lab, imagecodecs.cms_profile("lab4"), "lab", unsigned.dtype)


def _to_srgb(pixels: np.ndarray, profile: bytes, model: str, dtype: np.dtype) -> np.ndarray:
    srgb = imagecodecs.cms_profile("srgb")
    return imagecodecs.cms_transform(
        np.ascontiguousarray(pixels), profile, srgb, colorspace=model, outcolorspace="rgb", outdtype=dtype
    )
