"""What image formats have in common: limits, orientation, resolution and colour models."""

import math
from dataclasses import replace
from unicodedata import normalize

import imagecodecs
import numpy as np

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.scale import Spacing

LARGEST_PIXELS = 100_000_000_000
LARGEST_DECODED_BYTES = 4_000_000_000  # for what can only be decoded whole
READ_AT_ONCE_BYTES = 256_000_000
MM_PER_INCH = 25.4
_MM_PER_UNIT = {"m": 1e3, "cm": 10, "mm": 1, "um": 1e-3, "\N{GREEK SMALL LETTER MU}m": 1e-3, "nm": 1e-6}
_MM_PER_UNIT |= {"meter": 1e3, "centimeter": 10, "millimeter": 1, "micrometer": 1e-3, "nanometer": 1e-6}
_MM_PER_UNIT |= {"micron": 1e-3, "in": MM_PER_INCH, "inch": MM_PER_INCH, "inche": MM_PER_INCH}
SIMULATED = "Simulated colours, made by napari-craquelure. This is not a photograph of the object."
_SCREEN_DPI = 1, 25.4, 72, 96  # what programs write when they know nothing
LARGEST_UNCHECKED = 2_000_000_000  # values: a larger image must really hold some of its pixels
FEWEST_STORED = 0.001  # the share of its tiles
# The orientations of TIFF and Exif, by what each does to the picture.
_TRANSPOSED = 5, 6, 7, 8
_UPSIDE_DOWN = 3, 4, 7, 8
_MIRRORED = 2, 3, 6, 7


def check_size(shape: tuple[int, ...], bytes_each: int, whole: bool) -> None:
    if math.prod(shape) > LARGEST_PIXELS:
        raise ValueError(f"it claims to hold {math.prod(shape):.0e} values, and the limit is {LARGEST_PIXELS:.0e}")
    if whole and math.prod(shape) * bytes_each > LARGEST_DECODED_BYTES:
        raise ValueError(f"it would need {math.prod(shape) * bytes_each / 1e9:.0f} GB at once; save it as a tiled TIFF")


def check_stored(shape: tuple[int, ...], share: float) -> None:
    """Formats may leave out blank tiles, so a few bytes could keep us reading zeros for hours."""
    if math.prod(shape) > LARGEST_UNCHECKED and share < FEWEST_STORED:
        raise ValueError(f"it claims to hold {math.prod(shape):.0e} values, and almost none of them are there")


def check_page(number: int, count: int) -> None:
    if not 1 <= number <= count:
        raise ValueError(f"it has no page {number}, only 1 to {count}")


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undo a TIFF or Exif orientation, from 1 to 8."""
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _UPSIDE_DOWN:
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in _MIRRORED else pixels


def upright_image(image: Image, orientation: int) -> Image:
    """With its mask and the sides of its pixels."""
    size = image.spacing
    if size and orientation in _TRANSPOSED:
        image = image.with_spacing(replace(size, height_mm=size.width_mm, width_mm=size.height_mm))
    levels = tuple(upright(level, orientation) for level in image.levels)
    return replace(image, levels=levels, has_data=image.has_data and upright_image(image.has_data, orientation))


def spacing(height_mm: float, width_mm: float, source: str, physical: bool = True) -> Spacing | None:
    """None unless both sizes are positive numbers."""
    is_known = all(0 < side < math.inf for side in (height_mm, width_mm))
    return Spacing(float(height_mm), float(width_mm), source, physical) if is_known else None


def in_mm(length: float, unit: str | None) -> float:
    """0 if the unit is missing, or is no length."""
    name = normalize("NFKC", unit or "").strip().lower().replace("metre", "meter").removesuffix("s")
    return float(length) * _MM_PER_UNIT.get(name, 0)


def print_resolution(dpi_down: float, dpi_across: float, from_camera: bool = False) -> Spacing | None:
    """It may be a scanner's measurement, or anything. A camera's and a screen's are not even worth confirming."""
    if from_camera or not (dpi_down > 0 and dpi_across > 0) or round(dpi_across, 1) in _SCREEN_DPI:
        return None
    return spacing(MM_PER_INCH / dpi_down, MM_PER_INCH / dpi_across, "from the file's resolution tag", physical=False)


def dots_per_inch(image: Image) -> tuple[float, float] | None:
    """Across and down, for a file's resolution tag."""
    size = image.spacing
    return (MM_PER_INCH / size.width_mm, MM_PER_INCH / size.height_mm) if size else None


def to_full_range(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch samples of fewer bits than their type has, so that white is white."""
    if pixels.dtype.kind != "u" or bits >= 8 * pixels.itemsize:
        return pixels
    top = 2**bits - 1
    gain = np.iinfo(pixels.dtype).max / top
    if bits > 16:
        return np.asarray(np.rint(np.minimum(pixels, top) * gain), pixels.dtype)
    return np.rint(np.arange(top + 1) * gain).astype(pixels.dtype).take(pixels, mode="clip")


def with_alpha_as_mask(pixels: np.ndarray) -> Image:
    """From grey or colour, with or without alpha. Colour keeps its alpha as a band."""
    if pixels.shape[2:] != (2,):
        return Image((pixels,), rgb=pixels.shape[2:] in ((3,), (4,)))
    opaque = pixels[..., 1] > 0
    return Image((np.ascontiguousarray(pixels[..., 0]),), has_data=None if opaque.all() else Image((opaque,)))


def cmyk_to_rgb(inks: np.ndarray, profile: bytes | None) -> np.ndarray:
    if profile:
        return _to_srgb(inks[..., :4], profile, "cmyk", inks.dtype)
    full = np.iinfo(inks.dtype).max
    return np.asarray(np.rint((full - inks[..., :3]) * (1 - inks[..., 3:4] / np.float32(full))), inks.dtype)


def lab_to_rgb(stored: np.ndarray, is_signed: bool = True) -> np.ndarray:
    """From TIFF's CIELAB, in which a* and b* are signed, or its ICCLab, in which they start from the middle."""
    unsigned = stored.view(f"u{stored.itemsize}")
    sign_bit = 1 << (8 * stored.itemsize - 1)
    signed = (unsigned if is_signed else unsigned ^ sign_bit).view(f"i{stored.itemsize}")
    lab = np.dstack(
        [unsigned[..., 0] * (100 / np.iinfo(unsigned.dtype).max), signed[..., 1:3] / 256 ** (stored.itemsize - 1)]
    )
    return _to_srgb(lab, imagecodecs.cms_profile("lab4"), "lab", unsigned.dtype)


def _to_srgb(pixels: np.ndarray, profile: bytes, model: str, dtype: np.dtype) -> np.ndarray:
    srgb = imagecodecs.cms_profile("srgb")
    return imagecodecs.cms_transform(
        np.ascontiguousarray(pixels), profile, srgb, colorspace=model, outcolorspace="rgb", outdtype=dtype
    )
