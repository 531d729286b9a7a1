"""From a TIFF's stored samples to the picture that an image editor shows."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import mapped
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.jpeg2000 import says_nothing_of_colour

_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,  # the decoder has made it RGB
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_CONVERTED = PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB
_JPEG_2000_OF_YCBCR = COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY  # whatever the colour model says
JPEG_2000 = *_JPEG_2000_OF_YCBCR, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000
_RAW = PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW
_ALPHA = EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA
_PHOTOSHOP = 34377  # the tag for its own settings
_CMYK_INKS = 1


def check_colour_model(page: TiffPage, depth: int) -> None:
    """Refuse, by name, what would otherwise pass for grey or RGB."""
    model = _model(page)
    if model in _RAW:
        raise ValueError("it is a camera's raw file; develop it and save it as a TIFF")
    if model not in _SAMPLES or page.samplesperpixel < _SAMPLES[model]:
        name = getattr(model, "name", f"number {model}")
        raise ValueError(f"its colour model is {name}, with {page.samplesperpixel} samples; save it as grey or RGB")
    if page.dtype is None or page.dtype.kind not in "buif":
        raise ValueError("its values are not real numbers of a usual size")
    if model == PHOTOMETRIC.SEPARATED and page.tags.valueof("InkSet", _CMYK_INKS) != _CMYK_INKS:
        raise ValueError("its inks are not CMYK; save it as RGB")
    if model in _CONVERTED and page.bitspersample not in (8, 16):
        raise ValueError(f"it has {page.bitspersample} bits in {PHOTOMETRIC(model).name}; save it as RGB")
    if model == PHOTOMETRIC.PALETTE and depth > page.samplesperpixel and np.ptp(_palette(page), axis=1).any():
        raise ValueError("it holds several colour images; save each in a file of its own")


def decode_colours(levels: list[Pixels], page: TiffPage) -> Image:
    """With the profile that goes with it. Grey with alpha becomes grey with a no-data mask."""
    model = _model(page)
    samples = _SAMPLES[model]
    alpha = _alpha_sample(page, samples)
    is_stack = levels[0].ndim == 3 and levels[0].shape[2] > page.samplesperpixel
    # Further samples of grey are bands, unless they are alpha or Photoshop's saved selections.
    is_cube = is_stack or (
        samples == 1 and page.samplesperpixel > 1 + (alpha is not None) and _PHOTOSHOP not in page.tags
    )
    rgb = not is_cube and (samples > 1 or model == PHOTOMETRIC.PALETTE)
    convert = _conversion(page, is_cube)

    def shown(stored: np.ndarray) -> np.ndarray:
        colours = stored[..., :samples] if samples > 1 else np.atleast_3d(stored)[..., 0]
        if alpha is not None and page.extrasamples[alpha - samples :][:1] == (EXTRASAMPLE.ASSOCALPHA,):
            colours = _unmultiplied(colours, stored[..., alpha], page)
        colours = convert(colours) if convert else colours
        if not rgb or alpha is None:
            return np.ascontiguousarray(colours)
        return np.dstack([colours, _to_full_range(stored[..., alpha], page).astype(colours.dtype)])

    if is_cube:
        converted = [mapped(level, convert, by_band=True) if convert else level for level in levels]
    else:
        is_plain = not convert and page.samplesperpixel == samples
        converted = [level if is_plain else mapped(level, shown) for level in levels]
    has_data = None
    if alpha is not None and not rgb and not is_cube:
        has_data = Image(tuple(mapped(level, lambda stored: stored[..., alpha] > 0) for level in levels))
    return Image(
        tuple(converted), rgb=rgb, has_data=has_data, icc_profile=None if model in _CONVERTED else page.iccprofile
    )


def _model(page: TiffPage) -> int:
    return page.photometric if "PhotometricInterpretation" in page.tags or page.photometric else PHOTOMETRIC.MINISBLACK


def _alpha_sample(page: TiffPage, samples: int) -> int | None:
    """An extra sample of no stated kind is a saved selection. But OpenCV writes RGBA and declares no extra sample."""
    if "ExtraSamples" not in page.tags:
        return 3 if (samples, page.samplesperpixel) == (3, 4) else None
    extras = page.extrasamples[: page.samplesperpixel - samples]
    return next((samples + index for index, kind in enumerate(extras) if kind in _ALPHA), None)


def _conversion(page: TiffPage, is_cube: bool) -> Callable[[np.ndarray], np.ndarray] | None:
    """Of the colour samples alone."""
    model = _model(page)
    if model == PHOTOMETRIC.PALETTE:
        palette = _palette(page)[:, 0] if is_cube else _palette(page)
        return lambda indices: palette.take(indices, axis=0, mode="clip")
    if model == PHOTOMETRIC.SEPARATED:
        return partial(conventions.cmyk_to_rgb, profile=page.iccprofile)
    if model in _CONVERTED:
        return partial(conventions.lab_to_rgb, is_signed=model == PHOTOMETRIC.CIELAB)
    if _decodes_to_ycbcr(page):
        return lambda values: cv2.cvtColor(np.ascontiguousarray(values[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    bits = _bits(page)
    # Grey of 12 bits is a measurement, and is stretched on the screen anyway.
    stretch = partial(_to_full_range, page=page) if 1 < bits < 8 or (bits % 8 and _SAMPLES[model] > 1) else None
    if model != PHOTOMETRIC.MINISWHITE:
        return stretch
    return lambda values: stretch(_inverted(values, bits)) if stretch else _inverted(values, bits)


def _decodes_to_ycbcr(page: TiffPage) -> bool:
    """As vips and Aperio store JPEG 2000 tiles. Bio-Formats stores RGB under the same numbers."""
    is_declared = page.compression in (JPEG_2000 if page.photometric == PHOTOMETRIC.YCBCR else _JPEG_2000_OF_YCBCR)
    if not is_declared or "Bio-Formats" in page.software or page.shaped[-1] < 3:
        return False
    page.parent.filehandle.seek(max(page.dataoffsets))
    return says_nothing_of_colour(page.parent.filehandle.read(256))


def _bits(page: TiffPage) -> int:
    """tifffile has already stretched samples of unequal depth, as in RGB565."""
    return page.bitspersample if isinstance(page.bitspersample, int) else 8


def _to_full_range(values: np.ndarray, page: TiffPage) -> np.ndarray:
    return conventions.to_full_range(values, _bits(page))


def _inverted(values: np.ndarray, bits: int) -> np.ndarray:
    if values.dtype.kind == "u":
        return np.asarray(values.dtype.type(2**bits - 1) - values)
    return -values if values.dtype.kind == "f" else ~values


def _unmultiplied(colours: np.ndarray, alpha: np.ndarray, page: TiffPage) -> np.ndarray:
    opaque = 1 if alpha.dtype.kind == "f" else 2 ** _bits(page) - 1
    gain = opaque / np.where(alpha > 0, alpha, opaque).astype(np.result_type(alpha.dtype, np.float32))
    values = colours * (gain[..., None] if colours.ndim == 3 else gain)
    return np.asarray(values if alpha.dtype.kind == "f" else np.rint(values).clip(max=opaque), colours.dtype)


def _palette(page: TiffPage) -> np.ndarray:
    """(N, 3) of eight bits. Some programs store them so, against the standard."""
    if page.colormap is None:
        raise ValueError("its palette is missing")
    return np.asarray(page.colormap.T >> (8 if page.colormap.max() > 255 else 0), np.uint8)
