"""A statistical model of a shape and of the image around it: points or a contour in images, or a mesh in volumes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.io.suffixes import VOLUMES
from napari_craquelure.io.volumes import as_volume
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.shapes.appearance import Appearance, TrainingFeatures
from napari_craquelure.shapes.boundary import Region
from napari_craquelure.shapes.calibration import Calibration
from napari_craquelure.shapes.correspondence import find_correspondences
from napari_craquelure.shapes.distribution import ShapeDistribution, radius
from napari_craquelure.shapes.fitting import Fitter, ShapeFit
from napari_craquelure.shapes.landmarks import check_count, checked_cells, checked_landmarks, likely_cells
from napari_craquelure.shapes.model_file import read_model, write_model
from napari_craquelure.shapes.scale_space import ScaleSpace, spacing_of
from napari_craquelure.shapes.search import CLICK_ERROR

RasterLike = ImageLike | Volume
Clicks = Mapping[int, ArrayLike]
"""Points, by the number of their landmark, from 0."""

_MOST_OUTSIDE = 0.2  # of an example's landmarks
_FAR_APART = 0.3  # radii: clicks that are spread so far give the pose


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """How a shape varies, and what the image looks like around it.

    Points are (row, column), or in a volume (plane, row, column). Images are `Image` values, paths or arrays.

    >>> model = ShapeModel.from_masks(scans, masks)
    >>> fit = model.fit("new scan.nii.gz")
    >>> fit.sure, fit.landmarks.shape
    (True, (988, 3))
    """

    fitter: Fitter
    usual_place: np.ndarray  # (K, D): the examples' mean, as shares of their images' sides
    calibration: Calibration
    sources: tuple[Path, ...] = ()

    @classmethod
    def train(
        cls,
        images: Sequence[RasterLike],
        landmarks: Sequence[ArrayLike],
        faces: ArrayLike | None = None,
        *,
        progress: Progress = silent,
    ) -> ShapeModel:
        """Learn from landmarks.

        Args:
            images: Three or more images or volumes.
            landmarks: (K, D) for each, in the same order.
            faces: What joins them. A volume needs triangles (F, 3). An image has segments (S, 2), or [] for separate
                points such as junctions. By default, landmarks that turn gently from one to the next are a contour.
            progress: Is told how far the work is.

        >>> model = ShapeModel.train(["a.jpg", "b.jpg", "c.jpg"], [points_a, points_b, points_c])
        """
        check_count(len(images), len(landmarks), "sets of landmarks")
        examples = checked_landmarks(landmarks)
        count, dimensions = examples.shape[1:]
        cells = checked_cells(likely_cells(examples) if faces is None else faces, count, dimensions)

        def raster(number: int) -> Image | Volume:
            return _as_raster(images[number], dimensions)  # one at a time, since scans are large

        shapes = []
        places = []
        features = []
        sources = list[Path]()
        for number, points in enumerate(examples):
            progress(number / len(images) / 3, f"Learning from example {number + 1} of {len(images)}")
            image = raster(number)
            if ((points < -1) | (points > image.size)).any(axis=1).mean() > _MOST_OUTSIDE:
                raise CraquelureError(
                    f"The landmarks of example {number + 1} lie outside its image. Are the axes swapped?"
                )
            shapes.append(points * spacing_of(image))
            places.append(points / image.size)
            sources += image.sources
        prior = ShapeDistribution.learn(np.array(shapes))
        for number, shape in enumerate(shapes):
            progress((1 + number / len(images)) / 3, f"Learning from example {number + 1} of {len(images)}")
            features.append(TrainingFeatures.of(raster(number), shape, prior, cells, number))
        calibration = Calibration.measured(raster, np.array(shapes), cells, features, part(progress, 2 / 3, 1))
        fitter = Fitter(prior, cells, Appearance.learn(features))
        return cls(fitter, np.mean(places, axis=0), calibration, tuple(sources))

    @classmethod
    def from_masks(
        cls, images: Sequence[RasterLike], masks: Sequence[RasterLike], *, progress: Progress = silent
    ) -> ShapeModel:
        """Learn from masks. Corresponding landmarks are laid on them: about 100 in an image, and 1000 in a volume.

        Args:
            images: Three or more images or volumes.
            masks: One that covers each, at any resolution, and is nonzero on the object. Holes and specks are ignored.
            progress: Is told how far the work is.

        >>> model = ShapeModel.from_masks(["1.nii", "2.nii", "3.nii"], ["1 mask.nii", "2 mask.nii", "3 mask.nii"])
        """
        check_count(len(images), len(masks), "masks")
        dimensions = 3 if _is_volume(masks[0]) else 2
        regions = []
        spacings = []
        sources = list[Path]()
        for number, pair in enumerate(zip(images, masks, strict=True)):
            progress(0.1 * number / len(masks), f"Reading mask {number + 1} of {len(masks)}")
            image, mask = (_as_raster(one, dimensions) for one in pair)
            name = f"Mask {number + 1} ({mask.name})" if mask.name else f"Mask {number + 1}"
            regions.append(Region.of(mask, image, name))
            spacings.append([spacing_of(image)])
            sources += mask.sources
        shapes, cells = find_correspondences(regions, part(progress, 0.1, 0.4))
        model = cls.train(images, list(shapes / spacings), cells, progress=part(progress, 0.4, 1))
        return replace(model, sources=(*model.sources, *sources))

    @property
    def dimensions(self) -> int:
        return int(self.usual_place.shape[1])

    @property
    def shapes(self) -> ShapeDistribution:
        return self.fitter.prior

    @property
    def cells(self) -> np.ndarray:
        """Segments (S, 2) or triangles (F, 3). Separate points have none."""
        return self.fitter.cells

    def instance(self, image: RasterLike, amounts: ArrayLike = (), start: ArrayLike | None = None) -> np.ndarray:
        """(K, D) landmarks of the mean shape, or of a variation of it.

        Args:
            image: Gives the size and the spacing.
            amounts: Standard deviations of each of the first modes.
            start: (K, D) landmarks that give the pose. By default, it is where the examples were.

        >>> model.instance("wing.jpg", [2, -1])
        """
        raster = _as_raster(image, self.dimensions)
        given = np.asarray(amounts, float)[: len(self.shapes.modes)]
        return np.asarray(self.shapes.placed(self._start(raster, start)).instance(given) / spacing_of(raster))

    def posterior(self, image: RasterLike, clicks: Clicks, start: ArrayLike | None = None) -> np.ndarray:
        """The most likely shape through the clicked landmarks, without looking at the image.

        Args:
            image: Gives the size and the spacing.
            clicks: Points, by the number of their landmark, from 0.
            start: (K, D) landmarks that give the pose. By default, it is where the examples were.

        >>> model.posterior("wing.jpg", {0: (372, 290), 5: (179, 572)})
        """
        raster = _as_raster(image, self.dimensions)
        return np.asarray(self._conditioned(raster, clicks, start).mean / spacing_of(raster))

    def candidates(
        self, image: RasterLike, number: int, clicks: Clicks | None = None, start: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws (N, D) of where one landmark may lie, and how unlike the examples the image is at each (N,).

        Args:
            image: An image or a volume.
            number: The landmark, from 0.
            clicks: Points, by the number of their landmark, from 0.
            start: (K, D) landmarks that give the pose. By default, it is where the examples were.

        >>> points, distances = model.candidates("wing.jpg", 3, {0: (372, 290)})
        """
        raster = _as_raster(image, self.dimensions)
        likely = self._conditioned(raster, clicks or {}, start)
        points = likely.candidates(self._checked_number(number))
        distances = self.fitter.distances(ScaleSpace.around(raster, likely.mean), likely.mean, number, points)
        return points / spacing_of(raster), distances

    def fit(
        self,
        image: RasterLike,
        start: ArrayLike | None = None,
        clicks: Clicks | None = None,
        *,
        progress: Progress = silent,
    ) -> ShapeFit:
        """Find the shape in an image, and judge the result.

        Args:
            image: An image or a volume.
            start: (K, D) landmarks to search near. By default, they are where the examples were.
            clicks: Points, by the number of their landmark, from 0. They stay put, and can take the place of `start`.
            progress: Is told how far the work is.

        >>> fit = model.fit("wing.jpg", clicks={0: (372, 290), 5: (179, 572)})
        >>> fit.landmarks[fit.uncertainty < 5]
        """
        raster = _as_raster(image, self.dimensions)
        pins = self._pins(raster, clicks or {})
        first = self._conditioned(raster, clicks, start).mean if clicks else self._start(raster, start)
        space = ScaleSpace.around(raster, first)
        found = self.fitter.find(raster, space, first, pins, part(progress, 0, 0.5))
        progress(0.5, "Comparing the fit with chance")
        unit = min(raster.spacing) if isinstance(raster, Volume) else 1
        return ShapeFit(
            found.shape / spacing_of(raster),
            found.distances,
            unit * self.calibration.factors * found.spreads,
            self.fitter.doubt(found, space, first, pins, self.calibration.most_mahalanobis),
        )

    def save(self, path: PathLike) -> None:
        """Save it to `path`, a .safetensors file.

        >>> model.save("wings.safetensors")
        """
        write_model(path, self.fitter, self.usual_place, self.calibration, self.sources)

    @classmethod
    def load(cls, path: PathLike) -> ShapeModel:
        """Open what `save` wrote to `path`, in this version or an earlier one.

        >>> model = ShapeModel.load("wings.safetensors")
        """
        return cls(*read_model(path))

    def __str__(self) -> str:
        kind = "landmarks" if len(self.cells) else "separate landmarks"
        return f"A {self.dimensions}D model of {len(self.usual_place)} {kind}, with {len(self.shapes.modes)} modes."

    def _start(self, raster: Image | Volume, start: ArrayLike | None) -> np.ndarray:
        points = self.usual_place * raster.size if start is None else np.asarray(start, float)
        if points.shape != self.usual_place.shape or not np.isfinite(points).all() or radius(points) < 1:
            raise CraquelureError(
                f"The start must be a shape of {len(self.usual_place)} landmarks in {self.dimensions}D."
            )
        return np.asarray(points * spacing_of(raster))

    def _pins(self, raster: Image | Volume, clicks: Clicks) -> dict[int, np.ndarray]:
        if any(
            np.shape(point) != (self.dimensions,) or not np.isfinite(np.asarray(point)).all()
            for point in clicks.values()
        ):
            raise CraquelureError(f"Each click needs {self.dimensions} coordinates.")
        return {
            self._checked_number(number): np.multiply(point, spacing_of(raster)) for number, point in clicks.items()
        }

    def _checked_number(self, number: int) -> int:
        if not 0 <= number < len(self.usual_place):
            raise CraquelureError(f"There is no landmark {number}: they run from 0 to {len(self.usual_place) - 1}.")
        return number

    def _conditioned(self, raster: Image | Volume, clicks: Clicks, start: ArrayLike | None) -> ShapeDistribution:
        pins = self._pins(raster, clicks)
        numbers = np.array(list(pins))
        points = np.array(list(pins.values()))
        shape = self._start(raster, start)
        prior = self.shapes.with_bends()
        if not pins:  # with the pose free, every point could be anywhere
            placed = prior.placed(shape)
            return ShapeDistribution(placed.mean, placed.modes[: len(prior.modes)])
        if len(pins) >= self.dimensions and radius(points) > 1 and radius(prior.mean[numbers]) > _FAR_APART:
            shape = prior.placed(points, numbers).mean
        return prior.placed(shape).conditioned(numbers, points, CLICK_ERROR * float(radius(shape)))


def _as_raster(source: RasterLike, dimensions: int) -> Image | Volume:
    if dimensions == 3:
        return as_volume(source)
    if isinstance(source, Volume):
        raise CraquelureError("This model is of a shape in a flat image, and can't be used with a volume.")
    return as_image(source)


def _is_volume(mask: RasterLike) -> bool:
    if isinstance(mask, str | os.PathLike):
        is_series = Path(mask).is_dir() and Path(mask).suffix.lower() != ".zarr"
        if is_series or str(mask).lower().endswith(VOLUMES):
            return True
    return isinstance(mask, Volume) or as_image(mask).is_cube
