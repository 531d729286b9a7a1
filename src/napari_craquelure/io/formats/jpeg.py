"""Write a JPEG: the picture as it is shown, in eight bits."""

from pathlib import Path

import PIL.Image

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.display import default_limits, to_eight_bits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.conventions import dots_per_inch
from napari_craquelure.io.formats.notes import Notes, remark
from napari_craquelure.io.formats.streaming import computed
from napari_craquelure.progress import Progress

_LONGEST_SIDE = 65_500
_MOST_PIXELS = 300_000_000  # the encoder takes the whole picture at once


def write(path: Path, image: Image, progress: Progress) -> None:
    whole = Box.of(image.size)
    if image.is_cube or image.labels:
        raise FileError(f"A JPEG can't hold {'bands' if image.is_cube else 'labels'}. Save as .tif.")
    if max(whole) > _LONGEST_SIDE or whole.area > _MOST_PIXELS:
        raise FileError("This image is too large for a JPEG. Save as .tif or .png.")
    limits = default_limits(image)
    picture = PIL.Image.new("RGB" if image.rgb else "L", image.size[::-1])
    for box, tile in computed(image.levels[0], whole.tiles(TILE), slice(3)):
        progress(box.top / whole.bottom, "Writing the image")
        picture.paste(PIL.Image.fromarray(to_eight_bits(tile, limits)), (box.left, box.top))
    dpi = dots_per_inch(image)
    picture.save(
        path,
        "JPEG",
        quality=95,
        subsampling=0,
        icc_profile=image.icc_profile,
        dpi=dpi if dpi and max(dpi) < 2**16 else (0, 0),
        comment=remark(image),
        xmp=Notes.of(image).to_xmp(),
    )
