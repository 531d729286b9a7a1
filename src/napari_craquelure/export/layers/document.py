"""What goes into a layered file, and in which order."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from napari_craquelure.examination.examination import Examination
from napari_craquelure.export.layers.marks import finding_layers
from napari_craquelure.export.layers.pictures import ColourSpace, layer_count, picture_layers, profile_of
from napari_craquelure.export.layers.psd import FORMATS, Layer, check_limits, write_psd
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination
from napari_craquelure.progress import Progress, part, silent

SUFFIXES = tuple(FORMATS)
_READING_SHARE = 0.05  # of the time
_OVERLAP_MARGIN = 0.02  # of its length, as a bent edge may bulge between the points that the overlap is found from


def export_layers(path: PathLike, examination: Examination, *, progress: Progress = silent) -> None:
    """Write the reference, each registered image and the findings as layers, on the reference's pixels.

    Args:
        path: Ends in .psd, or in .psb for more than 2 GB or 30,000 px a side.
        examination: Images that have no registration are left out.
        progress: Called with the share done and the activity.

    >>> cq.export_layers("portrait.psd", examination)
    """
    path = Path(path)
    check_destination(path, examination.sources, SUFFIXES)
    reference = examination.reference
    whole = Box.of(reference.size)
    names = examination.registered_names[1:]
    images = {examination.reference_name: (reference, whole)} | {name: _placed(examination, name) for name in names}
    is_shallow = all(image.dtype.name in ("bool", "uint8") for image, _ in images.values())
    space = ColourSpace(np.dtype(np.uint8 if is_shallow else np.uint16), profile_of(reference))
    check_limits(path, whole, sum(box.area * layer_count(image) for image, box in images.values()), space.dtype)

    stacks = []
    for index, (name, (image, box)) in enumerate(images.items()):
        reading = part(progress, *(_READING_SHARE * done / len(images) for done in (index, index + 1)))
        stacks.append(picture_layers(image, examination.original(name), box, space, image is reference, reading))
    marks = finding_layers(examination.findings, examination.categories, whole, space)
    shown = [layer for layer in stacks[0] + marks if layer.is_visible and layer.pixels is not None]
    pixels = lazy_pixels(partial(_draw_merged, shown, space), (*whole.shape, 3), space.dtype)
    merged = Image((pixels,), rgb=True, icc_profile=space.profile, simulated=reference.simulated)
    merged = replace(merged.with_spacing(reference.spacing), processing=reference.processing)
    layers = [layer for stack in (*stacks, marks) for layer in stack]
    write_psd(path, layers, merged, part(progress, _READING_SHARE, 1))


def _placed(examination: Examination, name: str) -> tuple[Image, Box]:
    """A registered image, named with any warning, and a box that holds all its data."""
    result = examination.registration(name)
    image = examination.registered(name)
    if result.quality.verdict != "good":
        image = replace(image, name=f"{name} (check its alignment)")
    whole = result.reference.box
    overlap = result.overlap.grown(round(_OVERLAP_MARGIN * max(result.overlap.shape)) + 1).within(whole)
    return image, overlap if 0 < overlap.area < whole.area / 2 else whole


def _draw_merged(layers: list[Layer], space: ColourSpace, box: Box, bands: slice) -> np.ndarray:
    """The layers over white, which is what programs show that can't open layers."""
    tile = np.full((*box.shape, 3), space.white, space.dtype)
    for layer in layers:
        shared = box.within(layer.box)
        if layer.pixels is None or not shared.area:
            continue
        over = load(layer.pixels, shared.relative_to(layer.box))
        under = tile[shared.relative_to(box).slices]
        if over[..., 3].min() == space.white:
            under[:] = cv2.cvtColor(over, cv2.COLOR_RGBA2RGB)
        else:
            inked = np.nonzero(over[..., 3])
            share = over[inked][:, 3:] / space.white
            under[inked] = np.rint(share * over[inked][:, :3] + (1 - share) * under[inked])
    return tile[..., bands]
