"""Preview a cleaning from a test window: what it did there is done to the rest of the painting."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_craquelure.colour.cast import Cast
from napari_craquelure.colour.full_resolution import Recoloured, apply_change, check_strength
from napari_craquelure.colour.working_image import WorkingImage, masked_share
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import mask_at, rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.automatic import register
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.resample import resample

_EDGE = 0.1  # of the radius of the window: no outline is drawn more exactly
_RIM = 0.25  # of that radius: the paint on both sides of the outline is much the same so far
_NARROWEST_RIM = 3  # px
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
        progress: Is told how far the work is.

    >>> preview = preview_cleaning("test.tif", "window.png", before="untreated.tif")
    >>> cq.write_image("preview.tif", preview)
    """
    check_strength(strength)
    progress(0, "Reading the images")
    image = as_image(photograph)
    cleaned = as_image(window)
    earlier, ignored = (None if one is None else as_image(one) for one in (before, mask))
    whole = WorkingImage.of(image, ignored, "photograph")
    site = _Site.of(whole, cleaned, ignored)
    doubts = []
    if earlier is None:
        cast, varnished = site.across_the_outline()
        doubts.append("Without a photograph from before the test, this is only a rough estimate.")
    else:
        result = register(image, earlier, reference_mask=ignored, progress=part(progress, 0.1, 0.9))
        if result.quality.verdict != "good":
            doubts.append(f"The two photographs may not be aligned. {result.quality.reasons[0]}")
        cast, varnished = site.since(earlier, result)
    confidence = _colour_coverage(whole.lab, varnished)
    is_left = whole.used & (mask_at(cleaned, whole.used.shape) == 0)
    if is_left.any() and (guessed := np.mean(confidence[is_left] < 0.5)) > _MOST_GUESSED:
        doubts.append(f"The window has none of the colours of {guessed:.0%} of the painting, so those are a guess.")
    preview = apply_change(whole, cast, [cleaned, ignored], [earlier]).at_strength(strength)
    return replace(preview, method="test window", confidence=confidence, doubt=" ".join(doubts))


@dataclass(frozen=True, eq=False)
class _Site:
    """The window and its surroundings. Its methods give the cleaning, and the (N, 3) colours that it was tried on."""

    box: Box
    lab: np.ndarray
    used: np.ndarray
    depth: np.ndarray  # px inside the window, and negative outside

    @classmethod
    def of(cls, whole: WorkingImage, window: Image, ignored: Image | None) -> _Site:
        box = _around(window, whole.image)
        detail = WorkingImage.of(cropped(whole.image, box), None, "window", whole.limits)
        used = detail.used if ignored is None else detail.used & ~_within(ignored, whole.image, box, detail)
        inside = _within(window, whole.image, box, detail)
        depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
        return cls(box, detail.lab, used, depth)

    def across_the_outline(self) -> tuple[Cast, np.ndarray]:
        inner, outer = self._sides(np.abs(self.depth) < max(_NARROWEST_RIM, _RIM * self.depth.max()))
        return Cast.of_filter(self.lab[outer], self.lab[inner]), self.lab[outer]

    def since(self, earlier: Image, result: Registration) -> tuple[Cast, np.ndarray]:
        def to_earlier(points: np.ndarray) -> np.ndarray:
            return result.reference_to_moving(rescaled(points, self.used.shape, self.box.shape) + self.box.origin)

        then = WorkingImage.of(resample(earlier, to_earlier, [self.used.shape]), None, "earlier photograph")
        inner, outer = self._sides(then.used)
        old, new = (ndimage.gaussian_filter(lab, _BLUR * self.depth.max(), axes=(0, 1)) for lab in (then.lab, self.lab))
        # Around the window only the light has changed, which is no part of the cleaning.
        varnished = Cast.of_pairs(old[outer], new[outer])(old[inner])
        return Cast.of_pairs(varnished, new[inner]), varnished

    def _sides(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_clear = wanted & self.used & (np.abs(self.depth) > max(1, _EDGE * self.depth.max()))
        inner = is_clear & (self.depth > 0)
        outer = is_clear & (self.depth < 0)
        if min(inner.sum(), outer.sum()) < _FEWEST_PIXELS:
            raise CraquelureError("Too little of the window, or of the varnished paint around it, is there to compare.")
        return inner, outer


def _around(window: Image, image: Image) -> Box:
    """The window and as much again, which are read in more detail than the whole."""
    inside = masked_share(window, image) > 0.5
    if not inside.any() or inside.all():
        raise CraquelureError("Mark the cleaned window, and only that, on the photograph.")
    box = Box.around(rescaled(np.argwhere(inside), inside.shape, image.size))
    return box.grown(max(8, max(box.shape) // 2)).within(Box.of(image.size))


def _within(mask: Image, image: Image, box: Box, detail: WorkingImage) -> np.ndarray:
    """A mask of the whole image, on the pixels of a detail."""
    shares = masked_share(mask, image)
    points = rescaled(np.moveaxis(np.indices(detail.used.shape), 0, -1), detail.used.shape, box.shape) + box.origin
    places = np.moveaxis(rescaled(points, image.size, shares.shape), -1, 0)
    return np.asarray(ndimage.map_coordinates(shares, places, order=1, mode="nearest") > 0.5)


def _colour_coverage(lab: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(H, W): 1 for a colour that the samples have, and 0.5 for one that is just alike."""
    samples = samples[:: len(samples) // _SAMPLES + 1]
    distances = KDTree(samples).query(lab, [int(_SPECKS * len(samples)) + 1], eps=0.5)[0][..., 0]
    return np.asarray(1 / (1 + (distances / _ALIKE) ** 2), np.float32)
