"""Silhouettes and shape models: python -m benchmarks.shapes [--data FOLDER]"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

import napari_craquelure as cq
from benchmarks.measure import data_folder, read_table, seconds
from benchmarks.subjects import solid
from napari_craquelure.shapes.landmark_tables import from_tps


def left_out(classifier: cq.shapes.ShapeClassifier, images: Iterable, groups: list[str]) -> None:
    """Each image against the examples of the other groups."""
    outcomes = []
    for image, label, group in zip(images, classifier.labels, groups, strict=True):
        others = ["" if theirs == group else name for name, theirs in zip(classifier.labels, groups, strict=True)]
        found = replace(classifier, labels=others).classify(image)
        outcomes.append((found.label == label, found.sure))
    right, sure = np.array(outcomes).T
    print(f"{right.sum()} of {len(right)} right; of the {sure.sum()} called sure, {right[sure].sum()}")


def enlarged_and_mirrored(path: Path) -> np.ndarray:
    return cv2.resize(np.asarray(cq.read_image(path))[:, ::-1], None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)


def strangers(folder: Path) -> None:
    """No answer should be sure: the Getty's kraters are of other classes, and most of its views are of parts."""
    rows = read_table(folder / "trendall/labels.tsv")
    known = [folder / "trendall/images" / row["file"] for row in rows]
    classifier = cq.shapes.ShapeClassifier.train(known, [row["shape"] for row in rows])
    rng, crops = np.random.default_rng(1), []
    for pixels in map(np.asarray, map(cq.read_image, known)):
        size = (rng.uniform(0.3, 0.8, 2) * pixels.shape).astype(int)
        corner = rng.integers(pixels.shape - size)
        crops.append(pixels[tuple(map(slice, corner, corner + size, strict=True))])
    for name, images in (("the Getty's views", sorted((folder / "getty/images").iterdir())), ("crops", crops)):
        sure = 0
        for image in images:
            with suppress(cq.CraquelureError):
                sure += classifier.classify(image).sure
        print(f"Sure of {sure} of {len(images)} of {name}")


def vases(folder: Path) -> None:
    rows = [row for row in read_table(folder / "labels.tsv") if row["shape"] != "pelike"]
    images, labels = [folder / "images" / row["file"] for row in rows], np.array([row["shape"] for row in rows])
    classifier = cq.shapes.ShapeClassifier.train(images, labels)
    print(f"Vases, in {seconds(lambda: classifier.classify(images[0])):.2f} s each:", end=" ")
    left_out(classifier, images, [row["plate"] for row in rows])
    print("The same, enlarged five times and mirrored:", end=" ")
    left_out(classifier, map(enlarged_and_mirrored, images), [row["plate"] for row in rows])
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
            misses = np.linalg.norm(fit.landmarks - marks[name], axis=1)
            outcomes.append((misses.mean(), fit.sure, np.mean(misses <= fit.uncertainty), np.median(fit.uncertainty)))
    errors, sure, held, radii = np.array(outcomes).T
    print(
        f"Hands, in {seconds(lambda: model.fit(folder / 'images' / name, start)):.2f} s each: "
        f"median {np.median(errors):.1f} px; "
        f"{(errors > 10).sum()} of {len(errors)} above 10 px, of which {sure[errors > 10].sum():.0f} called sure; "
        f"{sure.sum():.0f} sure, where {held[sure > 0].mean():.0%} lie within a median of {np.median(radii):.1f} px"
    )


def wings(folder: Path, seeds: Iterable[int]) -> None:
    marked = from_tps(folder / "tps-example.tps")
    images = list(map(cq.read_image, marked.images))
    marks = marked.landmarks * [-1, 1] + [[(image.size[0], 0)] for image in images]
    for seed in seeds:
        known, new = np.array_split(np.random.default_rng(seed).permutation(len(images)), 2)
        model = cq.shapes.ShapeModel.train([images[index] for index in known], marks[known])
        fits = [model.fit(images[index]) for index in new]
        misses = np.linalg.norm([fit.landmarks for fit in fits] - marks[new], axis=2)
        radii = np.array([fit.uncertainty for fit in fits])
        print(
            f"Wings, split {seed}, in {seconds(partial(model.fit, images[0])):.2f} s each: {misses.mean():.2f} px; "
            f"{sum(fit.sure for fit in fits)} of {len(fits)} sure; "
            f"{np.mean(misses <= radii):.0%} lie within a median of {np.median(radii):.1f} px"
        )


def hippocampi(folder: Path, seeds: Iterable[int]) -> None:
    volumes, masks = (list(map(cq.read_volume, sorted((folder / part).iterdir()))) for part in ("images", "labels"))
    for seed in seeds:
        rng, outcomes = np.random.default_rng(seed), []
        known, new = np.array_split(rng.permutation(len(masks)), 2)
        model = cq.shapes.ShapeModel.from_masks([volumes[index] for index in known], [masks[index] for index in known])
        for index in new:
            inside = masks[index].voxels > 0
            depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside) + 0.5 - inside
            fit = model.fit(volumes[index])
            misses = np.abs(ndimage.map_coordinates(depth, fit.landmarks.T, order=1, mode="nearest"))
            noise = ndimage.gaussian_filter(rng.normal(size=inside.shape), rng.uniform(1, 4))
            outcomes.append((misses.mean(), fit.sure, model.fit(noise).sure, np.median(fit.uncertainty)))
        errors, sure, fooled, radii = np.array(outcomes).T
        print(
            f"Hippocampi, split {seed}, in {seconds(partial(model.fit, volumes[0]), 1):.1f} s each: "
            f"median {np.median(errors):.2f} mm, worst {errors.max():.2f}; uncertainty {np.median(radii):.1f} mm; "
            f"sure of {sure.sum():.0f} of {len(new)} scans and of {fooled.sum():.0f} noise volumes"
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
        strangers(data / "vases")
        outlines(data / "vases/outlines")
        hands(data / "shapes/hands")
        wings(data / "shapes/wings", range(10, 16))
        hippocampi(data / "shapes/hippocampus", range(10, 14))
    solids()
