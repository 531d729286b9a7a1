"""Write a JPEG: the picture as it is shown, in eight bits."""

from pathlib import Path

import PIL.Image

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.display import default_limits, to_eight_bits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.conventions import MM_PER_INCH, SIMULATED
from napari_craquelure.io.formats.streaming import computed
from napari_craquelure.progress import Progress

_LONGEST_SIDE, _MOST_PIXELS = 65_500, 300_000_000  # the encoder takes the whole picture at once


def write(path: Path, image: Image, compress: bool, progress: Progress) -> None:
    whole = Box.of(image.size)
    if image.is_cube or image.labels:
        raise FileError(f"A JPEG can't hold {'bands' if image.is_cube else 'labels'}. Save as .tif.")
    if max(whole) > _LONGEST_SIDE or whole.area > _MOST_PIXELS:
        raise FileError("This image is too large for a JPEG. Save as .tif or .png.")
    limits, picture = default_limits(image), PIL.Image.new("RGB" if image.rgb else "L", image.size[::-1])
    for box, tile in computed(image.levels[0], whole.tiles(TILE), slice(3)):
        progress(box.top / whole.bottom, "Writing the image")
        picture.paste(PIL.Image.fromarray(to_eight_bits(tile, limits)), (box.left, box.top))
    dpi = MM_PER_INCH / image.pixel_size_mm if image.pixel_size_mm else 0
    picture.info["comment"] = SIMULATED if image.simulated else ""
    picture.save(
        path, "JPEG", quality=95, subsampling=0, icc_profile=image.icc_profile, dpi=(dpi if dpi < 2**16 else 0,) * 2
    )
