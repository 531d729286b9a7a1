"""Silhouettes and shape models: python -m benchmarks.shapes [--data FOLDER]"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import napari_craquelure as cq
from benchmarks.measure import data_folder, read_table, seconds
from benchmarks.subjects import solid


def left_out(classifier: cq.shapes.ShapeClassifier, images: list, groups: list[str]) -> None:
    """Each image against the examples of the other groups."""
    outcomes = []
    for image, label, group in zip(images, classifier.labels, groups, strict=True):
        others = ["" if theirs == group else name for name, theirs in zip(classifier.labels, groups, strict=True)]
        found = replace(classifier, labels=others).classify(image)
        outcomes.append((found.label == label, found.sure))
    right, sure = np.array(outcomes).T
    print(f"{right.sum()} of {len(right)} right; of the {sure.sum()} called sure, {right[sure].sum()}")


def vases(folder: Path) -> None:
    rows = [row for row in read_table(folder / "labels.tsv") if row["shape"] != "pelike"]
    images, labels = [folder / "images" / row["file"] for row in rows], np.array([row["shape"] for row in rows])
    classifier = cq.shapes.ShapeClassifier.train(images, labels)
    print(f"Vases, in {seconds(lambda: classifier.classify(images[0])):.2f} s each:", end=" ")
    left_out(classifier, images, [row["plate"] for row in rows])
    large, tallies = [name for name in np.unique(labels) if (labels == name).sum() > 20], []
    for rng in map(np.random.default_rng, range(20)):
        wrong, planted = labels.copy(), rng.choice(np.flatnonzero(np.isin(labels, large)), 10, replace=False)
        wrong[planted] = [rng.choice(np.setdiff1d(labels, label)) for label in labels[planted]]
        flagged = {one.number for one in cq.shapes.audit_labels(replace(classifier, labels=wrong.tolist()))}
        tallies.append((len(flagged & set(planted)), len(flagged - set(planted))))
    found, false = np.array(tallies).T
    print(f"Of 10 planted labels, in 20 draws, found {np.sort(found)}, with false flags {np.sort(false)}")


def outlines(folder: Path) -> None:
    rows, points = read_table(folder / "amphorae_labels.tsv"), read_table(folder / "amphorae_points.tsv")
    images = []
    for row in rows:
        outline = np.array([(float(point["x"]), -float(point["y"])) for point in points if point["id"] == row["id"]])
        outline = (outline - outline.mean(axis=0)) * 400 / np.ptp(outline, axis=0).max() + 280
        images.append(cv2.fillPoly(np.full((560, 560), 220, np.uint8), [outline.astype(np.int32)], (30,)))
    print("Outlines:", end=" ")
    classifier = cq.shapes.ShapeClassifier.train(images, [row["shape_generic_specific"] for row in rows])
    left_out(classifier, images, [row["accession_number"] for row in rows])


def hands(folder: Path) -> None:
    rows = read_table(folder / "landmarks.tsv")
    people = {row["file"]: row["person"] for row in rows}
    marks = {name: np.array([(row["y"], row["x"]) for row in rows if row["file"] == name], float) for name in people}
    outcomes, rng = [], np.random.default_rng(0)
    for person in sorted(set(people.values())):
        known = [name for name in people if people[name] != person]
        model = cq.shapes.ShapeModel.train(
            [folder / "images" / name for name in known], [marks[name] for name in known]
        )
        mean = np.mean([marks[name] for name in known], axis=0)
        for name in sorted(people.keys() - known):
            away = 10 * np.sin(rng.uniform(0, 2 * np.pi) + np.array([0, np.pi / 2]))
            start = mean - mean.mean(axis=0) + marks[name].mean(axis=0) + away
            fit = model.fit(folder / "images" / name, start)
            outcomes.append((np.linalg.norm(fit.landmarks - marks[name], axis=1).mean(), fit.sure))
    errors, sure = np.array(outcomes).T
    print(
        f"Hands, in {seconds(lambda: model.fit(folder / 'images' / name, start)):.2f} s each: "
        f"median {np.median(errors):.1f} px; "
        f"{(errors > 10).sum()} of {len(errors)} above 10 px, of which {sure[errors > 10].sum():.0f} called sure"
    )


def solids() -> None:
    volumes, meshes, faces = zip(*map(solid, map(np.random.default_rng, range(30))), strict=True)
    model = cq.shapes.ShapeModel.train(volumes[:15], meshes[:15], faces[0])
    for name, find in (("at the start", model.instance), ("fitted", lambda volume: model.fit(volume).landmarks)):
        errors = [
            np.linalg.norm(find(volume) - mesh, axis=1).mean()
            for volume, mesh in zip(volumes[15:], meshes[15:], strict=True)
        ]
        print(f"Solids {name}: median {np.median(errors):.2f} voxels, worst {max(errors):.2f}")


if __name__ == "__main__":
    if data := data_folder(__doc__):
        vases(data / "vases/trendall")
        outlines(data / "vases/outlines")
        hands(data / "shapes/hands")
    solids()
