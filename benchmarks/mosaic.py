"""Cut an X-ray into 12 overlapping plates, each turned and exposed differently, and join them again."""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
import typer

import napari_craquelure as cq
from benchmarks.pairs import generated
from napari_craquelure.geometry.transform import affine, project, rotation
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.point_files import read_control_points
from napari_craquelure.synthetic.sample import photograph


def main(
    master: Path | None = None, xray: Path | None = None, points: Path | None = None, picture: Path | None = None
) -> None:
    """Give all three files, or none for a generated pair. `picture` saves the mosaic, to look at."""
    if master and xray and points:
        reference, film, control = cq.read_image(master), np.asarray(cq.read_image(xray)), read_control_points(points)
    else:
        pair = generated(12)
        there = Box.of(pair.moving.size).lattice(200).reshape(-1, 2)
        reference, film, control = (
            pair.reference,
            np.asarray(pair.moving),
            cq.Matches.between(pair.moving_to_reference(there), there),
        )
    film = np.atleast_3d(film)[..., 0] / np.float32(255)
    rng, cell = np.random.default_rng(0), np.divide(film.shape, (3, 4))
    plates, poses = [], []
    for place in product(range(3), range(4)):
        side = int(1.25 * cell.max())
        turn = rotation(rng.normal(0, 2) + 90 * rng.choice([0, 0, 1, 2]))
        poses.append(affine(turn, (np.add(place, 0.5) * cell) - turn @ Box.of((side, side)).centre))
        on_film = photograph(np.ones_like(film), (side, side), poses[-1]) == 255
        plates.append(
            photograph(film * rng.uniform(0.6, 0.9) + rng.uniform(0.02, 0.1), (side, side), poses[-1]) * on_film
        )

    joined = cq.mosaic(reference, plates)
    numbers = np.asarray(joined.plate_map)
    supplier = numbers[tuple(np.rint(control.reference).astype(int).T)].astype(int) - 1
    assert supplier.min() >= 0, f"Not placed: {joined.unplaced}"
    errors = [
        np.linalg.norm(
            joined.plates[index].result.moving_to_reference(project(np.linalg.inv(poses[index]), there)) - here
        )
        for index, here, there in zip(supplier, control.reference, control.moving, strict=True)
    ]
    print("Verdicts:", [plate.result.quality.verdict if plate.result else "unplaced" for plate in joined.plates])
    print(f"Error at {len(errors)} control points: {np.mean(errors):.2f} px mean, {np.max(errors):.2f} px largest")

    # A seam would show as a difference from the uncut X-ray, once one gain and offset are allowed for.
    uncut = cq.warp(film, cq.register(reference, film))
    ours, theirs = (cv2.blur(np.asarray(image.levels[2], float), (15, 15)) for image in (joined.image, uncut))
    inside = (
        cv2.erode(np.asarray(uncut.has_data.levels[2] & joined.image.has_data.levels[2], np.uint8), np.ones((31, 31)))
        > 0
    )
    leftover = ours[inside] - np.polyval(np.polyfit(theirs[inside], ours[inside], 1), theirs[inside])
    worst = np.percentile(abs(leftover), 99.9)
    print(f"Local tone against the uncut X-ray, of 255: {leftover.std():.2f} typical, 99.9 % within {worst:.2f}")
    if picture:
        cq.write_figure(picture, [joined.image])


if __name__ == "__main__":
    typer.run(main)
