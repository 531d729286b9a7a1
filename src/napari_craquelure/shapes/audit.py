"""Objects whose close neighbours all bear another name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from napari_craquelure.io.catalogue import read_catalogue
from napari_craquelure.io.files import PathLike
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.classifier import CLASS_COLUMNS, CLOSE, NEIGHBOURS, Neighbour, ShapeClassifier

Kind = Literal["another class", "missing subclass", "no class"]
_FURTHEST = 1.6 * CLOSE  # of the five


@dataclass(frozen=True)
class Suggestion:
    """An example, the class that it has, and the one that its neighbours propose."""

    number: int  # among the classifier's examples
    path: Path | None
    label: str
    proposed: str
    kind: Kind
    neighbours: list[Neighbour]


def audit_labels(classifier: ShapeClassifier, *, progress: Progress = silent) -> list[Suggestion]:
    """The examples whose five nearest neighbours are close, and agree on a class other than the example's own.

    Args:
        classifier: Its examples are checked against each other.
        progress: Is told how far the work is.

    >>> [(one.path.name, one.label, one.proposed) for one in audit_labels(classifier)]
    """
    labels = classifier.labels
    everyone = np.arange(len(classifier.labels))

    def around(eligible: np.ndarray, start: float) -> list[list[Neighbour]]:
        found = []
        for number, vector in enumerate(classifier.vectors):
            progress(start + number / len(labels) / 3, "Comparing the shapes")
            found.append(classifier.nearest(vector, eligible & (everyone != number)))
        return found

    # One wrong label must not shield the next, so those that look wrong themselves are not asked.
    trusted = np.array(labels) != ""
    for start in (0, 1 / 3):
        trusted &= ~np.array([_is_outvoted(*one) for one in zip(labels, around(trusted, start), strict=True)])
    return [
        Suggestion(number, classifier.paths[number], label, near[0].label, _kind(label, near[0].label), near)
        for number, (label, near) in enumerate(zip(labels, around(trusted, 2 / 3), strict=True))
        if _is_unanimous(near) and not _words(near[0].label) <= _words(label)
    ]


def write_corrected(
    path: PathLike, catalogue: PathLike, accepted: Sequence[Suggestion], column: str | None = None
) -> None:
    """Save a copy of the catalogue with these suggestions taken, and all else as it was.

    Args:
        path: The copy.
        catalogue: The original, which is never changed.
        accepted: Some of what `audit_labels` gave.
        column: The column of classes, if it has none of the usual names.

    >>> write_corrected("corrected.csv", "vases/catalogue.csv", audit_labels(classifier))
    """
    table = read_catalogue(catalogue)
    changes = {one.path: one.proposed for one in accepted if one.path}
    table.write_copy(path, table.column(*[column] if column else CLASS_COLUMNS), changes)


def _is_unanimous(near: Sequence[Neighbour]) -> bool:
    return len(near) == NEIGHBOURS and len({one.label for one in near}) == 1 and near[-1].distance < _FURTHEST


def _kind(label: str, proposed: str) -> Kind:
    if not label:
        return "no class"
    return "missing subclass" if _words(label) < _words(proposed) else "another class"


def _is_outvoted(label: str, near: Sequence[Neighbour]) -> bool:
    """A rare class has few of its kind nearby, but its nearest neighbour is one of them."""
    labels = [one.label for one in near if one.distance < _FURTHEST]
    rival = max(map(labels.count, set(labels) - {label}), default=0)
    return rival >= 3 and (
        labels[0] != label or (rival == NEIGHBOURS - 1 and near[1].distance < 1.3 * near[0].distance)
    )


def _words(label: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", label.casefold()))
