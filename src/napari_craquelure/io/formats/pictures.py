"""Read PNG, JPEG, JPEG 2000, WebP and BMP."""

from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
from PIL import BmpImagePlugin, ExifTags, Jpeg2KImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.formats import conventions

# Opened by class, because `PIL.Image.open` refuses large images unless its limit is lifted for the whole program.
_FORMATS = (
    PngImagePlugin.PngImageFile,
    JpegImagePlugin.JpegImageFile,
    Jpeg2KImagePlugin.Jpeg2KImageFile,
    WebPImagePlugin.WebPImageFile,
    BmpImagePlugin.BmpImageFile,
)
_CAMERA_DPI = 180, 240, 300, 350  # what cameras and publishers put in a JPEG, whatever it shows
_SIXTEEN_BIT_DECODERS = {"PNG": imagecodecs.png_decode, "JPEG2000": imagecodecs.jpeg2k_decode}  # Pillow drops to eight


def read(path: Path) -> Image:
    conventions.check_size((path.stat().st_size,), 1, whole=True)
    with _open(path) as picture:
        conventions.check_size((*picture.size, len(picture.getbands())), 2 if picture.mode == "I;16" else 1, whole=True)
        profile, exif = picture.info.get("icc_profile") or None, PIL.Image.Exif()
        exif.load(picture.info.get("exif", b""))
        if decode := _SIXTEEN_BIT_DECODERS.get(picture.format or ""):
            pixels = decode(path.read_bytes())
        else:
            pixels = np.asarray(picture.convert("RGB") if picture.mode == "P" else picture)
        if picture.mode == "CMYK":
            pixels, profile = conventions.cmyk_to_rgb(pixels, profile), None
        if pixels.shape[2:] == (2,):
            pixels = pixels[..., 0]
        from_camera = ExifTags.Base.FocalLength in exif.get_ifd(ExifTags.IFD.Exif)
        dpi = picture.info.get("dpi", [None])[0]
        from_camera |= picture.format == "JPEG" and dpi in _CAMERA_DPI
        return Image(
            (np.ascontiguousarray(conventions.upright(pixels, exif.get(ExifTags.Base.Orientation, 1))),),
            rgb=pixels.shape[2:] in ((3,), (4,)),
            pixel_size_mm=conventions.pixel_size_mm(dpi, from_camera),
            icc_profile=profile,
            simulated=conventions.SIMULATED in str(picture.info.get("comment")),
        )


def _open(path: Path) -> PIL.Image.Image:
    with path.open("rb") as file:
        head = file.read(16)
    for kind in _FORMATS:
        accepts = PIL.Image.OPEN[kind.format or ""][1]
        if accepts and accepts(head):
            return kind(path)
    raise ValueError("it is not a TIFF, PNG, JPEG, JPEG 2000, WebP, BMP or DICOM file")
