"""Preview a cleaning from a test window: what it did there is done to the rest of the painting."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_craquelure.colour.cast import Cast
from napari_craquelure.colour.palette import Palette, masked_share
from napari_craquelure.colour.recolouring import Recoloured, check_strength, recoloured
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import mask_at, rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.automatic import register
from napari_craquelure.render.resample import resample

_EDGE = 0.1  # of the radius of the window: no outline is drawn more exactly
_RIM = 0.25  # of that radius: the paint on both sides of the outline is much the same so far
_BLUR = 0.02  # of its radius: more than two photographs differ in alignment and sharpness
_FEWEST_PIXELS = 25
_ALIKE = 0.1  # in hundreds of CIELAB units: a colour this near one in the window is taken to clean like it
_SAMPLES = 500
_SPECKS = 0.02  # of the samples: so few of one colour say nothing about it
_MOST_GUESSED = 0.5  # of the painting


def preview_cleaning(
    photograph: ImageLike,
    window: ImageLike,
    before: ImageLike | None = None,
    *,
    strength: float = 1.0,
    mask: ImageLike | None = None,
    progress: Progress = silent,
) -> Recoloured:
    """The photograph as if all of the painting were cleaned as its test window is.

    Args:
        photograph: The painting, with one or more cleaned windows.
        window: A mask that is nonzero on them, and covers the photograph at any resolution.
        before: A photograph from before the test, in any light and position. With it, each spot of the window is
            compared with itself; without it, the paint just inside the outline with the paint just outside.
        strength: From 0, which changes nothing, to 1.
        mask: Nonzero on what is to stay unchanged, such as a frame.

    >>> preview = preview_cleaning("test.tif", "window.png", before="untreated.tif")
    >>> cq.write_image("preview.tif", preview)
    """
    check_strength(strength)
    progress(0, "Reading the images")
    image, cleaned = as_image(photograph), as_image(window)
    ignored = None if mask is None else as_image(mask)
    whole = Palette.of(image, ignored, "photograph")
    box = _around(cleaned, image)
    detail = Palette.of(cropped(image, box), None, "window")
    is_used = detail.used & (ignored is None or ~_within(ignored, image, box, detail))
    inside = _within(cleaned, image, box, detail)
    depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
    radius = depth.max()
    inner, outer = (is_used & (side * depth > max(1, _EDGE * radius)) for side in (1, -1))
    masks = [one for one in (cleaned, ignored) if one]
    earlier = None if before is None else as_image(before)
    doubts = []
    if earlier is None:
        is_rim = np.abs(depth) < max(3, _RIM * radius)
        _check_enough(inner & is_rim, outer & is_rim)
        varnished = detail.lab[outer & is_rim]
        cast = Cast.of_filter(varnished, detail.lab[inner & is_rim])
    else:
        result = register(image, earlier, reference_mask=ignored, progress=part(progress, 0.1, 0.9))
        doubts += [f"The two photographs may not be aligned. {one.message}" for one in result.quality.doubts[:1]]
        size = detail.used.shape
        aligned = resample(
            earlier, lambda points: result.reference_to_moving(rescaled(points, size, box.shape) + box.origin), [size]
        )
        then = Palette.of(aligned, None, "earlier photograph")
        inner, outer = inner & then.used, outer & then.used
        _check_enough(inner, outer)
        old, new = (ndimage.gaussian_filter(one.lab, _BLUR * radius, axes=(0, 1)) for one in (then, detail))
        # Around the window only the light has changed, which is no part of the cleaning.
        varnished = Cast.of_pairs(old[outer], new[outer])(old[inner])
        cast = Cast.of_pairs(varnished, new[inner])
    confidence = _likeness(whole.lab, varnished)
    is_left = whole.used & (mask_at(cleaned, whole.used.shape) == 0)
    if is_left.any() and (guessed := np.mean(confidence[is_left] < 0.5)) > _MOST_GUESSED:
        doubts.append(f"The window has none of the colours of {guessed:.0%} of the painting, so those are a guess.")
    preview = recoloured(whole, cast, masks, [earlier] if earlier else []).at_strength(strength)
    return replace(preview, method="test window", confidence=confidence, doubt=" ".join(doubts))


def _around(window: Image, image: Image) -> Box:
    """The window and as much again, which are read in more detail than the whole."""
    inside = masked_share(window, image) > 0.5
    if not inside.any() or inside.all():
        raise CraquelureError("Mark the cleaned window, and only that, on the photograph.")
    box = Box.around(rescaled(np.argwhere(inside), inside.shape, image.size))
    return box.grown(max(8, max(box.shape) // 2)).within(Box.of(image.size))


def _within(mask: Image, image: Image, box: Box, detail: Palette) -> np.ndarray:
    """A mask of the whole image, on the pixels of a detail."""
    shares = masked_share(mask, image)
    points = rescaled(np.moveaxis(np.indices(detail.used.shape), 0, -1), detail.used.shape, box.shape) + box.origin
    places = np.moveaxis(rescaled(points, image.size, shares.shape), -1, 0)
    return np.asarray(ndimage.map_coordinates(shares, places, order=1, mode="nearest") > 0.5)


def _check_enough(inner: np.ndarray, outer: np.ndarray) -> None:
    if min(inner.sum(), outer.sum()) < _FEWEST_PIXELS:
        raise CraquelureError("Too little of the window, or of the varnished paint around it, is there to compare.")


def _likeness(lab: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(H, W): 1 for a colour that the samples have, and 0.5 for one that is just alike."""
    samples = samples[:: len(samples) // _SAMPLES + 1]
    distances = KDTree(samples).query(lab, [int(_SPECKS * len(samples)) + 1], eps=0.5)[0][..., 0]
    return np.asarray(1 / (1 + (distances / _ALIKE) ** 2), np.float32)
