"""Is the alignment right everywhere, and does its error bound hold? Each pair is distorted in known ways.

Without --data, the pairs are generated, and their truth is exact. With it, the truth is a pair's control points or,
if it has none, its own sure matches before the distortion; that leaves out what both registrations get wrong alike.
"""

import argparse
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.distortions import DISTORTIONS, after, distorted
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.point_files import read_control_points
from napari_craquelure.synthetic.brushwork import colour_fields, paint
from napari_craquelure.synthetic.cracks import CrackStyle, grow_cracks
from napari_craquelure.synthetic.modalities import MODALITIES, Painting
from napari_craquelure.synthetic.sample import camera, photograph

_SIZE = 1100, 1400
_CLOSE_PX, _FAR_PX = 2, 5


@dataclass(frozen=True)
class Case:
    name: str
    reference: np.ndarray
    moving: np.ndarray
    truth: cq.Matches


@dataclass(frozen=True)
class Outcome:
    """Shares of the points, and lengths in pixels of the coarser image."""

    good: float
    close: float
    within_bound: float
    median_error: float
    median_bound: float
    misleading: float  # called good though 2 % of it is far off, or under 90 % of it within a pixel of the bound


def generated(seed: int) -> Case:
    rng, modality = np.random.default_rng(seed), ("xray", "infrared", "ultraviolet")[seed % 3]
    colour, thickness = paint(colour_fields(_SIZE, 220, rng), 12, 0.05, rng)
    cracks = grow_cracks(_SIZE, CrackStyle(spacing=rng.uniform(25, 60)), rng).depth
    painting = Painting(colour, thickness, cracks, np.zeros(_SIZE, np.float32))
    pose = camera(_SIZE, _SIZE, rng.normal(0, 2), rng.uniform(1.02, 1.1))
    reference = photograph(MODALITIES["visible"](painting, rng), _SIZE, np.eye(3))
    points = Box.of(_SIZE).lattice(23).reshape(-1, 2)
    truth = cq.Matches.between(project(pose, points), points)
    moving = photograph(MODALITIES[modality](painting, rng), _SIZE, pose)
    return Case(f"{modality} {seed}", reference, moving, truth[Box.of(_SIZE).contains(truth.reference)])


def real(pair: cq.Pair) -> Case:
    reference, moving = (np.asarray(cq.read_image(path)) for path in (pair.reference, pair.moving))
    truth = read_control_points(pair.points) if pair.points else cq.register(reference, moving).matches
    return Case(f"{pair.moving.parent.name}/{pair.moving.stem}", reference, moving, truth)


def measure(case: Case, kind: str, rng: np.random.Generator) -> Outcome | None:
    """None if it is refused."""
    box = Box.of(case.moving.shape)
    shift = DISTORTIONS[kind](box, rng)
    moved, is_shown = after(shift, case.truth.moving, box)
    try:
        result = cq.register(case.reference, distorted(case.moving, shift))
    except cq.RegistrationError:
        return None
    truth = cq.Matches.between(case.truth.reference, moved)[is_shown]
    errors = result.transform.misses(truth) / result.coarser_pixel
    bounds = result.error_bound(truth.reference) / result.coarser_pixel
    good = result.quality.verdict == "good"
    misleading = (good and np.mean(errors > _FAR_PX) > 0.02) or np.mean(errors <= bounds + 1) < 0.9
    close, within = np.mean(errors <= _CLOSE_PX), np.mean(errors <= bounds)
    return Outcome(good, close, within, np.median(errors), np.median(bounds), misleading)


def row(title: str, outcomes: list[Outcome | None]) -> str:
    found = [outcome for outcome in outcomes if outcome]
    means = [np.mean([getattr(outcome, field.name) for outcome in found]) for field in fields(Outcome)] if found else []
    return f"{title:44}{len(found):3}/{len(outcomes):<3}" + "".join(f"{mean:13.3f}" for mean in means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(DISTORTIONS), help=", ".join(DISTORTIONS))
    parser.add_argument("--data", type=Path, help="a table of pairs, as for the command 'evaluate'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--paintings", type=int, default=3, help="how many to generate")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.paintings)
    cases = map(real, cq.read_pairs(arguments.data)) if arguments.data else map(generated, seeds)

    print(f"{'':44}{'aligned':7}" + "".join(f"{field.name:>13}" for field in fields(Outcome)))
    outcomes: dict[str, list[Outcome | None]] = {kind: [] for kind in arguments.kinds}
    for number, case in enumerate(cases):
        for kind, found in outcomes.items():
            found.append(measure(case, kind, np.random.default_rng([arguments.seed, number, *kind.encode()])))
            print(row(f"{case.name} {kind}", found[-1:]), flush=True)
    for kind, found in outcomes.items():
        print(row(f"All {kind}", found))
    print(row("All", [outcome for found in outcomes.values() for outcome in found]))


if __name__ == "__main__":
    main()
