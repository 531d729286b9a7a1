"""A statistical model of a shape and of the intensities around it, for contours in images and meshes in volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.io.arrays import reading_arrays, write_arrays
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.io.volumes import as_volume
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.distribution import Distribution, normals, radius
from napari_craquelure.shapes.profiles import Profiles, observe
from napari_craquelure.shapes.scene import STEPS, Scene, spacing_of
from napari_craquelure.shapes.search import distances_at, search, steps_of

Clicks = Mapping[int, ArrayLike]
"""Points, by the number of their landmark, from 0."""

_FEWEST_EXAMPLES, _MOST_LANDMARKS = 3, 20_000
_POOR = 1.6  # times the distance of a typical example
_FORMAT = "shape model", 1


@dataclass(frozen=True, eq=False)
class ShapeFit:
    landmarks: np.ndarray  # (K, D)
    distances: np.ndarray  # (K,) Mahalanobis distances of the profiles, scaled so that the examples' are about 1

    @property
    def poor(self) -> np.ndarray:
        """The numbers of the landmarks at which the image is unlike the examples."""
        return np.flatnonzero(self.distances > _POOR)

    @property
    def sure(self) -> bool:
        return len(self.poor) <= 0.08 * len(self.landmarks)

    def __str__(self) -> str:
        tally = f"{len(self.landmarks) - len(self.poor)} of {len(self.landmarks)} landmarks fit the image well."
        return tally if self.sure else f"Check: only {tally} Start nearer, or click some landmarks."


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    shapes: Distribution
    profiles: Profiles
    cells: np.ndarray  # segments (S, 2) or triangles (F, 3)
    usual_place: np.ndarray  # (K, D): the examples' mean, as shares of their images' sides
    sources: tuple[Path, ...] = ()

    @classmethod
    def train(
        cls,
        images: Sequence[ImageLike],
        landmarks: Sequence[ArrayLike],
        faces: ArrayLike | None = None,
        *,
        progress: Progress = silent,
    ) -> "ShapeModel":
        """Each image has (K, 2) landmarks along a contour, in one order. Or each volume has (K, 3) vertices."""
        examples = _checked(landmarks, len(images))
        cells = _cells(faces, *examples[0].shape)
        shapes, seen, places, sources = [], [], [], list[Path]()
        for done, (source, points) in enumerate(zip(images, examples, strict=True)):
            progress(done / len(images), f"Learning from example {done + 1} of {len(images)}")
            subject = _subject(source, points.shape[1])
            if ((points < -1) | (points > subject.size)).any(axis=1).mean() > 0.2:
                raise CraquelureError(
                    f"The landmarks of example {done + 1} lie outside its image. Are the axes swapped?"
                )
            shapes.append(points * spacing_of(subject))
            seen.append(observe(Scene.around(subject, shapes[-1]), shapes[-1], normals(shapes[-1], cells)))
            places.append(points / subject.size)
            sources += subject.sources
        return cls(
            Distribution.learn(np.array(shapes)), Profiles.learn(seen), cells, np.mean(places, axis=0), tuple(sources)
        )

    @property
    def dimensions(self) -> int:
        return int(self.usual_place.shape[1])

    def instance(self, image: ImageLike, amounts: ArrayLike = (), start: ArrayLike | None = None) -> np.ndarray:
        """The mean shape, with so many standard deviations of each mode, at `start` or where the examples were."""
        subject, given = _subject(image, self.dimensions), np.asarray(amounts, float)[: len(self.shapes.modes)]
        return np.asarray(self.shapes.placed(self._start(subject, start)).instance(given) / spacing_of(subject))

    def posterior(self, image: ImageLike, clicks: Clicks, start: ArrayLike | None = None) -> np.ndarray:
        """The most likely shape through the clicked landmarks, without looking at the image."""
        subject = _subject(image, self.dimensions)
        return np.asarray(self._given(subject, clicks, start).mean / spacing_of(subject))

    def candidates(
        self, image: ImageLike, number: int, clicks: Clicks | None = None, start: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws (N, D) of where one landmark may lie, given the clicks, and how unlike the examples each looks (N,)."""
        subject, numbers = _subject(image, self.dimensions), np.array([self._checked_number(number)])
        likely = self._given(subject, clicks or {}, start)
        points, matcher = likely.candidates(number), self.profiles.seen_in(Scene.around(subject, likely.mean))
        distances = matcher.distances(1, points[:, None], steps_of(likely.mean, self.cells, 1)[numbers], 0, numbers)
        return points / spacing_of(subject), distances.ravel() / matcher.typical

    def fit(
        self,
        image: ImageLike,
        start: ArrayLike | None = None,
        clicks: Clicks | None = None,
        *,
        progress: Progress = silent,
    ) -> ShapeFit:
        """Search near `start`, which is (K, D). Clicked landmarks stay where they are, and can take its place."""
        subject = _subject(image, self.dimensions)
        first = self._given(subject, clicks, start).mean if clicks else self._start(subject, start)
        matcher = self.profiles.seen_in(Scene.around(subject, first))
        found = search(self.shapes, self.cells, matcher, first, self._pins(subject, clicks or {}), progress)
        distances = distances_at(matcher, len(STEPS) - 2, found, self.cells) / matcher.typical
        return ShapeFit(found / spacing_of(subject), distances)

    def save(self, path: PathLike) -> None:
        arrays = vars(self.shapes) | vars(self.profiles) | {"cells": self.cells, "usual_place": self.usual_place}
        write_arrays(path, *_FORMAT, arrays, None, self.sources)

    @classmethod
    def load(cls, path: PathLike) -> "ShapeModel":
        with reading_arrays(path, *_FORMAT) as (arrays, _):
            mean, means, covariances = arrays["mean"], arrays["means"], arrays["covariances"]
            sizes = arrays["modes"].shape[1:], arrays["usual_place"].shape, means.shape[:2], covariances.shape
            if sizes != (mean.shape, mean.shape, (len(STEPS), len(mean)), (*means.shape, means.shape[2])):
                raise ValueError("its parts don't fit together")
            np.linalg.cholesky(covariances)
            cells = _cells(arrays["cells"], *mean.shape)
            return cls(Distribution(mean, arrays["modes"]), Profiles(means, covariances), cells, arrays["usual_place"])

    def __str__(self) -> str:
        return f"A {self.dimensions}D model of {len(self.usual_place)} landmarks, with {len(self.shapes.modes)} modes."

    def _start(self, subject: Image | Volume, start: ArrayLike | None) -> np.ndarray:
        points = self.usual_place * subject.size if start is None else np.asarray(start, float)
        if points.shape != self.usual_place.shape or not np.isfinite(points).all() or radius(points) < 1:
            raise CraquelureError(
                f"The start must be a shape of {len(self.usual_place)} landmarks in {self.dimensions}D."
            )
        return np.asarray(points * spacing_of(subject))

    def _pins(self, subject: Image | Volume, clicks: Clicks) -> dict[int, np.ndarray]:
        if any(np.shape(point) != (self.dimensions,) or not np.isfinite(point).all() for point in clicks.values()):
            raise CraquelureError(f"Each click needs {self.dimensions} coordinates.")
        return {
            self._checked_number(number): np.multiply(point, spacing_of(subject)) for number, point in clicks.items()
        }

    def _checked_number(self, number: int) -> int:
        if not 0 <= number < len(self.usual_place):
            raise CraquelureError(f"There is no landmark {number}: they run from 0 to {len(self.usual_place) - 1}.")
        return number

    def _given(self, subject: Image | Volume, clicks: Clicks, start: ArrayLike | None) -> Distribution:
        pins, shape = self._pins(subject, clicks), self._start(subject, start)
        numbers, points, prior = np.array(list(pins)), np.array(list(pins.values())), self.shapes.with_bends()
        if not pins:  # with the pose free, every point could be anywhere
            placed = prior.placed(shape)
            return Distribution(placed.mean, placed.modes[: len(prior.modes)])
        if len(pins) >= self.dimensions and radius(points) > 1 and radius(prior.mean[numbers]) > 0.3:
            shape = prior.placed(points, numbers).mean  # the clicks lie far enough apart to give the pose
        return prior.placed(shape).given(numbers, points, 0.01 * float(radius(shape)))


def _subject(source: ImageLike, dimensions: int) -> Image | Volume:
    if dimensions == 2 and isinstance(source, Volume):
        raise CraquelureError("This model is of a contour in an image, and can't be fitted to a volume.")
    return as_volume(source) if dimensions == 3 else as_image(source)


def _checked(landmarks: Sequence[ArrayLike], images: int) -> list[np.ndarray]:
    examples = [np.asarray(points, float) for points in landmarks]
    if len(examples) != images:
        raise CraquelureError(f"There are {images} images, but {len(examples)} sets of landmarks.")
    if images < _FEWEST_EXAMPLES:
        raise CraquelureError(f"A model needs at least {_FEWEST_EXAMPLES} examples, and there are {images}.")
    for number, points in enumerate(examples, start=1):
        if points.shape[1:] not in ((2,), (3,)) or not 3 <= len(points) <= _MOST_LANDMARKS:
            raise CraquelureError(
                f"Example {number} needs from 3 to {_MOST_LANDMARKS} landmarks, each of 2 or 3 numbers."
            )
        if points.shape != examples[0].shape:
            raise CraquelureError(
                f"Example {number} has {len(points)} landmarks, but the first has {len(examples[0])}."
            )
        if not np.isfinite(points).all() or radius(points) < 1:
            raise CraquelureError(f"The landmarks of example {number} lie on one spot, or one of them is missing.")
    return examples


def _cells(faces: ArrayLike | None, landmarks: int, dimensions: int) -> np.ndarray:
    if faces is None and dimensions == 2:
        return np.column_stack([np.arange(landmarks - 1), np.arange(1, landmarks)])
    cells = np.asarray([] if faces is None else faces, np.int64)
    if cells.shape[1:] != (dimensions,) or not cells.size or cells.min() < 0 or cells.max() >= landmarks:
        raise CraquelureError(
            f"The faces must be rows of {dimensions} numbers of landmarks, from 0 to {landmarks - 1}."
        )
    return cells
