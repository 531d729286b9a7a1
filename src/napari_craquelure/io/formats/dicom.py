"""Read DICOM and DICONDE radiographs."""

from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.formats import conventions

_GREY = "MONOCHROME1", "MONOCHROME2"
_COLOUR = "RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT", "PALETTE COLOR"
# pydicom needs further packages for these.
_JPEG = uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1
_DECODED_HERE = *_JPEG, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes


def read(path: Path) -> Image:
    data = pydicom.dcmread(path, force=True)  # old files lack the preamble
    if "Rows" not in data or not any(name in data for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ValueError("it is cut short, or holds no picture")
    frames = int(data.get("NumberOfFrames") or 1)
    model = data.PhotometricInterpretation
    if model not in _GREY + _COLOUR:
        raise ValueError(f"its colour model is {model}; save it as grey or RGB")
    if frames > 1 and model in _COLOUR:
        raise ValueError("it holds several colour images; save each in a file of its own")
    shape = data.Rows, data.Columns, frames * data.SamplesPerPixel
    conventions.check_size(shape, -(-data.BitsAllocated // 8), whole=True)
    if "TransferSyntaxUID" not in data.file_meta:
        is_implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    if data.file_meta.TransferSyntaxUID in _DECODED_HERE:
        _decompress(data, frames)

    pixels = data.pixel_array
    if model == "MONOCHROME1":
        pixels = (-1 if data.get("PixelRepresentation", 1) else 2**data.BitsStored - 1) - pixels
    elif model == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, data)
    elif model in _COLOUR:
        pixels = conventions.to_full_range(pixels, data.BitsStored)
    if data.BitsAllocated == 1:
        pixels = pixels.astype(bool)
    measures = _measures(data)
    plane_mm = abs(float(measures.get("SpacingBetweenSlices") or 0)) if frames > 1 else 0
    return Image(
        (np.moveaxis(pixels, 0, -1) if frames > 1 else pixels,),
        rgb=model in _COLOUR,
        icc_profile=data.get("ICCProfile"),
        plane_mm=plane_mm or None,
    ).with_spacing(_spacing(measures))


def _decompress(data: pydicom.Dataset, frames: int) -> None:
    """Put the stored values in the data set as they are. pydicom then sees to their sign and their colour model."""
    syntax = data.file_meta.TransferSyntaxUID
    decoded = [_decode(frame, data) for frame in generate_frames(data.PixelData, number_of_frames=frames)]
    if len(decoded) != frames or decoded[0].size != data.Rows * data.Columns * data.SamplesPerPixel:
        raise ValueError("its pixels are not of the size that its header gives")
    data.BitsAllocated = max(8 * decoded[0].itemsize, data.BitsAllocated)
    data.PixelData = np.stack(decoded).astype(f"<u{data.BitsAllocated // 8}").tobytes()
    data["PixelData"].is_undefined_length = False
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if data.SamplesPerPixel > 1:
        is_rgb = data.PhotometricInterpretation in ("RGB", "YBR_ICT", "YBR_RCT")
        data.PhotometricInterpretation = "RGB" if is_rgb else "YBR_FULL"
        data.PlanarConfiguration = 0
    if syntax in uid.JPEG2000TransferSyntaxes and decoded[0].dtype.kind == "i":
        data.PixelRepresentation = 1


def _decode(frame: bytes, data: pydicom.Dataset) -> np.ndarray:
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in _JPEG:
        unchanged = "RGB" if data.SamplesPerPixel == 3 else None
        return imagecodecs.jpeg8_decode(frame, colorspace=unchanged, outcolorspace=unchanged)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return imagecodecs.jpeg2k_decode(frame)
    pixels = imagecodecs.jpegls_decode(frame)
    is_planar = pixels.ndim == 3 and pixels.shape != (data.Rows, data.Columns, data.SamplesPerPixel)
    return np.moveaxis(pixels, 0, -1) if is_planar else pixels


def _measures(data: pydicom.Dataset) -> pydicom.Dataset:
    """Files with several frames keep their sizes in a group of their own."""
    groups = data.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()]
    found: pydicom.Dataset = (groups[0].get("PixelMeasuresSequence") or [data])[0]
    return found


def _spacing(data: pydicom.Dataset) -> Spacing | None:
    """At the object. A size at the detector is larger by the magnification."""
    calibrated = _pair(data, "PixelSpacing")
    detector = _pair(data, "ImagerPixelSpacing") or _pair(data, "NominalScannedPixelSpacing")
    if calibrated and (calibrated != detector or data.get("PixelSpacingCalibrationType")):
        return conventions.spacing(*calibrated, "from the DICOM header")
    if not detector:
        return None
    to_detector = float(data.get("DistanceSourceToDetector") or 0)
    to_object = float(data.get("DistanceSourceToPatient") or np.inf)
    magnification = float(data.get("EstimatedRadiographicMagnificationFactor") or to_detector / to_object)
    if magnification <= 1:
        return conventions.spacing(*detector, "from the DICOM header, at the detector")
    height, width = (side / magnification for side in detector)
    return conventions.spacing(height, width, "from the DICOM header, less its magnification")


def _pair(data: pydicom.Dataset, name: str) -> tuple[float, float] | None:
    sides = np.atleast_1d(np.asarray(data.get(name) or 0, float))
    return (float(sides[0]), float(sides[-1])) if sides.all() else None
