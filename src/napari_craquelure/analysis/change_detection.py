"""What has changed between two photographs of a painting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from napari_craquelure.analysis.differencing import ChangeDetector
from napari_craquelure.analysis.filters import or_zero
from napari_craquelure.analysis.outputs import common_data, derive_processed, lazy_levels
from napari_craquelure.analysis.planes import aligned_planes
from napari_craquelure.analysis.regions import HIGH_THRESHOLD, LOW_THRESHOLD, MOST_REGIONS, Region, find_regions
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.preview import fitted, rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination
from napari_craquelure.io.images import ImageLike
from napari_craquelure.io.tables import write_rows
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.maps import quality_maps
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.legend import Key, with_legend

_ASSUMED_BOUND = 1.0  # px, of images that come with no registration
_BOUND_CELLS = 256  # along the longer side
_NEARLY_ALL = 0.95
_DARKER = 20, 80, 220
_LIGHTER = 225, 45, 20
_UNCOMPARED = 70, 70, 70
_PALEST = 130, 245  # the greys in which the painting is shown behind the changes
_LEGEND = tuple(
    Key(label, np.array([colour], np.uint8))
    for label, colour in {"Lighter after": _LIGHTER, "Darker after": _DARKER, "Not compared": _UNCOMPARED}.items()
)


@dataclass(eq=False, repr=False)
class Changes:
    """Both images are lazy. The regions are sought when they are first asked for, which reads every pixel."""

    map: Image  # float32, in the later photograph's units: positive if lighter after, and 0 if nothing is significant
    picture: Image  # the same in red and blue over a pale copy of the painting, with a legend
    _detector: ChangeDetector
    _caveats: tuple[str, ...]
    _regions: tuple[Region, ...] | None = None

    @property
    def regions(self) -> tuple[Region, ...]:
        """Up to 1000, clearest first."""
        return self.find_regions()

    def find_regions(self, progress: Progress = silent) -> tuple[Region, ...]:
        """The same as `regions`, with progress."""
        if self._regions is None:
            self._regions = find_regions(self._detector, self.map.pixel_size_mm, progress)
        return self._regions

    @property
    def summary(self) -> str:
        count = len(self.regions)
        found = {
            0: "No change was found.",
            1: "1 place has changed.",
            MOST_REGIONS: f"These are the {count} clearest changes.",
        }
        return " ".join([found.get(count, f"{count} places have changed."), *self._caveats])

    def write_regions(self, path: PathLike) -> None:
        """A CSV table with a row for each region.

        >>> found.write_regions("changes.csv")
        """
        check_destination(path, self.map.sources, (".csv",))
        rows = [
            (
                rank,
                *np.round(one.centre[::-1], 1),
                one.area_px,
                _rounded(one.area_mm2),
                _rounded(100 * one.change),
                _rounded(one.score),
            )
            for rank, one in enumerate(self.regions, 1)
        ]
        write_rows(path, [("rank", "x", "y", "area_px", "area_mm2", "change_percent", "score"), *rows])


def changes(
    before: ImageLike,
    after: ImageLike,
    registration: Registration | Sequence[Registration] = (),
    *,
    progress: Progress = silent,
) -> Changes:
    """Where two aligned photographs differ, once their light, tone and sharpness have been matched.

    Args:
        before: The earlier photograph.
        after: The later one, on the same pixels.
        registration: The one that aligned them, or both if each was aligned to a third image. Nothing that its error
            bound could explain is offered as a change, and neither is anything off the painting. Without it, the
            images are taken to be aligned to within a pixel.
        progress: Told of the matching.

    Returns:
        `.regions`, `.map`, `.picture` and `.summary`.

    >>> result = cq.register("after.tif", "before.tif")
    >>> found = cq.analysis.changes(cq.warp("before.tif", result), "after.tif", result)
    >>> found.regions[0].centre, found.regions[0].area_mm2
    """
    results = [registration] if isinstance(registration, Registration) else list(registration)
    progress(0, "Reading the images")
    old, new = aligned_planes(before, after)
    progress(0.5, "Matching light, tone and sharpness")
    detector = ChangeDetector(old, new, _error_bounds(results, new.sizes[0]))
    progress(1, "Matching light, tone and sharpness")
    later = new.image
    if old.image.pixel_size_mm and not later.pixel_size_mm:
        later = later.with_spacing(old.image.spacing)
    made = partial(
        derive_processed,
        later,
        what=f"changes since {old.image.name or 'before'}",
        also=[old.image],
        icc_profile=None,
    )
    signed = made(lazy_levels(partial(_draw_map, detector), new.sizes, np.float32), has_data=common_data(old, new))
    picture = made(lazy_levels(partial(_draw_picture, detector), new.sizes, np.uint8, (3,)), rgb=True, has_data=None)
    return Changes(signed, with_legend(picture, _LEGEND), detector, _caveats(detector, results))


def _caveats(detector: ChangeDetector, results: list[Registration]) -> tuple[str, ...]:
    sentences = []
    if (share := detector.share_compared()) < _NEARLY_ALL:
        sentences.append(f"Only {100 * share:.0f} % of the picture could be compared.")
    if any(result.quality.verdict != "good" for result in results):
        sentences.append("The alignment needs checking, so check these too.")
    return tuple(sentences)


def _error_bounds(results: list[Registration], size: Shape) -> np.ndarray:
    """A small map that spans the images. It is NaN off the painting."""
    if not results:
        return np.full((1, 1), _ASSUMED_BOUND)
    cells = fitted(size, min(_BOUND_CELLS, max(size)))
    points = rescaled(np.indices(cells).reshape(2, -1).T, cells, size)
    variances = np.zeros(len(points))
    for result in results:
        if result.reference.size != size:
            raise CraquelureError(
                "This registration is not the one that aligned these images: its reference has another size."
            )
        maps = quality_maps(result)
        nearest = np.rint((points - maps.origin) / maps.spacing).astype(int).clip(0, np.subtract(maps.bound.shape, 1))
        on_painting = np.isfinite(maps.bound[tuple(nearest.T)])
        variances += np.where(on_painting, result.error_bound(points) ** 2, np.nan)
    return np.sqrt(variances).reshape(cells)


def _draw_map(detector: ChangeDetector, level: int, box: Box) -> np.ndarray:
    found = detector.at(level, box)
    return found.change * np.float32(detector.after.span) * ((found.significance >= LOW_THRESHOLD) & ~found.glare)


def _draw_picture(detector: ChangeDetector, level: int, box: Box) -> np.ndarray:
    found = detector.at(level, box)
    pale = np.asarray(_PALEST[0] + (_PALEST[1] - _PALEST[0]) * or_zero(found.grey).clip(0, 1), np.uint8)
    uncompared = np.isnan(found.grey) | found.glare
    tints = np.take(
        np.array([_DARKER, _LIGHTER, _UNCOMPARED], np.uint8), np.where(uncompared, 2, found.change > 0), axis=0
    )
    opacity = np.maximum(((found.significance - LOW_THRESHOLD) / HIGH_THRESHOLD).clip(0, 1), uncompared)
    return cv2.blendLinear(cv2.cvtColor(pale, cv2.COLOR_GRAY2RGB), tints, 1 - opacity, opacity)


def _rounded(value: float | None) -> str:
    return "" if value is None else np.format_float_positional(value, 3, fractional=False, trim="-")
