"""Develop a camera's raw file with LibRaw, the same way for every exposure."""

from pathlib import Path

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.extras import library

_LARGEST_PIXELS = 500_000_000  # the largest backs have 150 Mpx, and 400 Mpx by shifting the sensor
_SRGB_CURVE = 2.4, 12.92


def read(path: Path) -> Image:
    rawpy = library("rawpy", "Camera raw files")
    try:
        with rawpy.RawPy() as raw:
            raw.open_file(str(path))
            if raw.sizes.raw_height * raw.sizes.raw_width > _LARGEST_PIXELS:
                raise ValueError(f"it has more than {_LARGEST_PIXELS // 10**6} million pixels")
            pixels = raw.postprocess(
                output_bps=16,
                output_color=rawpy.ColorSpace.sRGB,
                gamma=_SRGB_CURVE,
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
            )
    except rawpy.LibRawError as error:
        raise ValueError(
            "it is damaged, or a raw file of an unknown camera; develop it and save it as a TIFF"
        ) from error
    return Image((pixels,), rgb=True) if pixels.shape[2] == 3 else Image((pixels[..., 0],))
