"""Name an object's shape after its nearest neighbours, as Zisserman, Arandjelović and Schroff did for Greek vases."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.io.arrays import reading_arrays, write_arrays
from napari_craquelure.io.catalogue import FILE_COLUMNS, read_catalogue
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.outline import LENGTH, shape_vector
from napari_craquelure.shapes.silhouette import find_silhouette, share_cut_off

CLASS_COLUMNS = "shape", "class", "label", "type", "form"
NEIGHBOURS = 5
CLOSE = 0.27  # see `shape_vector`
_AGREED = 0.8  # of the vote
_VERY_CLOSE = 0.17  # two photographs of one type of vase may differ so much
_CUT_OFF = 0.35  # see `share_cut_off`. A closely trimmed print may touch an edge with the foot or a handle.
_AT_ONCE = min(4, os.cpu_count() or 1)
_FORMAT = "shape classifier", 1


class Neighbour(NamedTuple):
    number: int  # among the examples
    label: str
    distance: float
    path: Path | None


@dataclass(frozen=True, eq=False)
class Classification:
    """The best guess at a class, and whether it is `sure`."""

    label: str
    doubt: str  # empty if there is none
    neighbours: list[Neighbour]
    silhouette: np.ndarray = field(repr=False)

    @property
    def sure(self) -> bool:
        return not self.doubt

    def __str__(self) -> str:
        return self.label if self.sure else f"{self.label}? Unsure: {self.doubt}."


@dataclass(frozen=True, eq=False, repr=False)
class ShapeClassifier:
    """A k-nearest-neighbour classifier of silhouettes. `train`, `from_catalogue` and `load` make one."""

    vectors: np.ndarray  # (N, LENGTH)
    labels: list[str]  # "" for an example that has none
    paths: list[Path | None]
    skipped: dict[Path, str] = field(default_factory=dict)  # files that could not be used, and why

    @classmethod
    def train(
        cls, images: Sequence[ImageLike], labels: Sequence[str], *, progress: Progress = silent
    ) -> ShapeClassifier:
        """Learn from photographs and their classes. One example of a class is enough.

        Args:
            images: Each of one upright object. Files that can't be used are listed in `skipped`.
            labels: The class of each, or "" if it has none.
            progress: Is told how far the work is.

        >>> classifier = ShapeClassifier.train(["1.jpg", "2.jpg"], ["hydria", "pelike"])
        """
        if len(images) != len(labels):
            raise CraquelureError(f"There are {len(images)} images, but {len(labels)} labels.")
        outcomes: list[tuple[np.ndarray, Path | None] | CraquelureError] = []
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for start in range(0, len(images), _AT_ONCE):
                progress(start / len(images), f"Outlining object {start + 1} of {len(images)}")
                outcomes += pool.map(_measured, images[start : start + _AT_ONCE])
        examples = []
        skipped = {}
        for image, label, outcome in zip(images, labels, outcomes, strict=True):
            if not isinstance(outcome, CraquelureError):
                examples.append((*outcome, str(label)))
            elif isinstance(image, str | os.PathLike):
                skipped[Path(image)] = str(outcome)
            else:
                raise outcome
        if not any(label for *_, label in examples):
            cause = next(iter(skipped.values()), "")
            raise CraquelureError(f"There is no example with a class to learn from. {cause}".strip())
        vectors, paths, names = zip(*examples, strict=True)
        return cls(np.array(vectors, np.float32), list(names), list(paths), skipped)

    @classmethod
    def from_catalogue(
        cls, folder: PathLike, catalogue: PathLike, column: str | None = None, *, progress: Progress = silent
    ) -> ShapeClassifier:
        """Learn from the images under a folder that the catalogue lists.

        Args:
            folder: The photographs.
            catalogue: A table with a row for each file.
            column: Its column of classes, if that has none of the usual names.
            progress: Is told how far the work is.

        >>> classifier = ShapeClassifier.from_catalogue("vases", "vases/catalogue.csv")
        """
        table = read_catalogue(catalogue)
        images = images_under(folder)
        labels = dict(zip(images, table.values(images, *[column] if column else CLASS_COLUMNS), strict=True))
        listed = table.matched(images)
        learnt = cls.train(list(listed), [labels[image] for image in listed], progress=progress)
        found = {tuple(row.cells) for row in listed.values()}
        column_of_files = table.column(*FILE_COLUMNS)
        absent = [row.cells[column_of_files] for row in table.rows if tuple(row.cells) not in found]
        missing = {Path(folder, name): f"{name} is in the catalogue, but not in the folder." for name in absent if name}
        return replace(learnt, skipped=learnt.skipped | missing)

    def classify(self, image: ImageLike, strokes: np.ndarray | None = None) -> Classification:
        """Name the shape of the object in a photograph.

        Args:
            image: One whole, upright object before a plain wall.
            strokes: Corrections of the silhouette, as for `find_silhouette`.

        >>> print(classifier.classify("detail.jpg"))
        pelike? Unsure: the object runs out of the picture, so it may not be whole.
        """
        silhouette = find_silhouette(image, strokes)
        neighbours = self.nearest(shape_vector(silhouette), np.array(self.labels) != "")
        label, share = vote(neighbours)
        doubt = ""
        if share_cut_off(silhouette) > _CUT_OFF:
            doubt = "the object runs out of the picture, so it may not be whole"
        elif neighbours[0].distance > self._reach(neighbours, label):
            doubt = "no example is close"
        elif share < _AGREED:
            doubt = "the nearest examples disagree"
        return Classification(label, doubt, neighbours, silhouette)

    def _reach(self, neighbours: list[Neighbour], label: str) -> float:
        """How far from its examples a class extends here: as far as they lie from their own fourth neighbours."""
        kin = np.array(self.labels) == label
        usual = [self.nearest(self.vectors[one.number], kin)[-1].distance for one in neighbours if one.label == label]
        return float(np.clip(np.mean(usual), _VERY_CLOSE, CLOSE))

    def nearest(self, vector: np.ndarray, eligible: np.ndarray) -> list[Neighbour]:
        """The five nearest a shape vector, in L1 distance, among the examples that are `eligible` (N,)."""
        distances = np.where(eligible, np.abs(self.vectors - vector).sum(axis=1), np.inf)
        best = [index for index in np.argsort(distances, kind="stable")[:NEIGHBOURS].tolist() if eligible[index]]
        return [Neighbour(index, self.labels[index], float(distances[index]), self.paths[index]) for index in best]

    def save(self, path: PathLike) -> None:
        """Save it to `path`, a .safetensors file.

        >>> classifier.save("classes.safetensors")
        """
        notes = {"labels": self.labels, "paths": [one and str(one) for one in self.paths]}
        write_arrays(path, *_FORMAT, {"vectors": self.vectors}, notes, filter(None, self.paths))

    @classmethod
    def load(cls, path: PathLike) -> ShapeClassifier:
        """Open what `save` wrote to `path`.

        >>> classifier = ShapeClassifier.load("classes.safetensors")
        """
        with reading_arrays(path, *_FORMAT) as (arrays, notes):
            labels = list(map(str, notes["labels"]))
            paths = [Path(one) if one else None for one in notes["paths"]]
            if arrays["vectors"].shape != (len(labels), LENGTH) or len(paths) != len(labels) or not any(labels):
                raise ValueError("its examples and their labels don't fit together")
            return cls(arrays["vectors"], labels, paths)

    def __str__(self) -> str:
        counts = Counter(filter(None, self.labels))
        return f"Examples: {counts.total()}. Classes: {len(counts)}."


def vote(neighbours: Sequence[Neighbour]) -> tuple[str, float]:
    """The winning class and its share. The nearest has by far the most say, so that a class of one can win."""
    votes: dict[str, float] = {}
    for neighbour in neighbours:
        votes[neighbour.label] = votes.get(neighbour.label, 0) + (neighbour.distance + 1e-3) ** -6
    winner = max(votes, key=votes.__getitem__)
    return winner, votes[winner] / sum(votes.values())


def _measured(source: ImageLike) -> tuple[np.ndarray, Path | None] | CraquelureError:
    try:
        path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        return shape_vector(find_silhouette(source)), path
    except CraquelureError as error:
        return error
