"""Choose bands, and show three of them at once."""

import cv2
import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import band_titles, derive, one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.render.legend import with_legend
from napari_craquelure.render.overlays import RAMP, Showable, Shown, as_stretched, overlay

_LISTED_BANDS = 30


def band(image: ImageLike, which: int | str) -> Image:
    """One band of a cube or of a colour image.

    Args:
        image: The cube.
        which: The band's index from 0, or its name or wavelength as Compare lists it, in any letter case.

    >>> lead = cq.analysis.band("xrf.tif", "Pb")
    """
    image = as_image(image)
    titles = band_titles(image)
    if isinstance(which, str):
        wanted = which.strip().casefold()
        found = [index for index, title in enumerate(titles) if wanted in (title.casefold(), title.removesuffix(" nm"))]
    else:
        found = [index for index in range(len(titles)) if index == which]
    if not found:
        choices = ", ".join(titles if len(titles) <= _LISTED_BANDS else [*titles[:3], "...", titles[-1]]) or "none"
        raise CraquelureError(f"{image.name or 'This image'} has no band {which!r}. Its bands are: {choices}.")
    return one_band(image, found[0])


def composite(red: Showable, green: Showable, blue: Showable) -> Image:
    """Three aligned images or bands in one picture, with a legend that figures and Compare show.

    Args:
        red: An image, which is stretched and shown in red. Pass a `Shown` to choose its contrast, or a cube's band.
        green: The same.
        blue: The same.

    >>> cq.analysis.composite("mercury.tif", "copper.tif", "lead.tif")
    >>> cq.analysis.composite(*(cq.analysis.band(cube, name) for name in ("Hg", "Cu", "Pb")))
    """

    def paint(first: Shown, second: Shown, third: Shown, level: int, box: Box) -> np.ndarray:
        nothing = np.zeros(box.shape, np.uint8)
        return cv2.merge([one.or_else(level, box, one.grey(level, box), nothing) for one in (first, second, third)])

    channels = [as_stretched(image) for image in (red, green, blue)]
    keys = [one.key(RAMP * primary) for one, primary in zip(channels, np.eye(3, dtype=np.uint8), strict=True)]
    roles = [f"{colour}: {key.label or 'an array'}" for colour, key in zip(("red", "green", "blue"), keys, strict=True)]
    picture = overlay("", channels, paint)
    return with_legend(derive(picture, picture.levels, name="composite", processed="; ".join(roles)), keys)
