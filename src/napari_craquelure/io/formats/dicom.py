"""Read DICOM and DICONDE radiographs."""

from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.formats import conventions

# Common in radiography, and pydicom needs further packages for them.
_OWN_DECODERS: dict[str, Callable[[bytes], np.ndarray]] = {
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
}
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")  # at the object, if known, first


def read(path: Path) -> Image:
    data = pydicom.dcmread(path)
    if "Rows" not in data or not any(name in data for name in ("PixelData", "FloatPixelData")):
        raise ValueError("it is cut short, or holds no picture")
    frames, samples = int(data.get("NumberOfFrames") or 1), data.SamplesPerPixel
    if frames > 1 and samples > 1:
        raise ValueError("it holds several colour images; save each in a file of its own")
    conventions.check_size((data.Rows, data.Columns, frames * samples), data.BitsAllocated // 8, whole=True)
    is_plain_grey = samples == 1 and data.get("PixelRepresentation") == 0
    if is_plain_grey and (decode := _OWN_DECODERS.get(data.file_meta.TransferSyntaxUID)):
        decoded = [decode(frame) for frame in generate_frames(data.PixelData, number_of_frames=frames)]
        pixels = np.squeeze(decoded)
    else:
        pixels = data.pixel_array
    if data.PhotometricInterpretation == "MONOCHROME1":
        pixels = (-1 if data.get("PixelRepresentation", 1) else 2**data.BitsStored - 1) - pixels
    spacing = next((data[name].value for name in _SPACINGS if data.get(name)), [0])
    return Image(
        (np.moveaxis(pixels, 0, -1) if frames > 1 else pixels,),
        rgb=samples == 3,
        pixel_size_mm=float(spacing[0]) or None,
        icc_profile=data.get("ICCProfile"),
    )
