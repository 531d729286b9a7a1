"""Register images that lie on one reference to each other, starting from where the reference puts them."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.bound import BoundMap
from napari_craquelure.registration.refine.alignment import closer_look, first_alignment
from napari_craquelure.registration.refine.levels import refine
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.estimate import refined_estimate

log = logging.getLogger(__name__)


_FIRST_SIDE = 256  # px of the view at which a link is first checked
_NARROWEST_PX = 32
_BELIEVABLE = 7  # windows that confirm


@dataclass(frozen=True, eq=False)
class Link[Name]:
    """The second image on the first, which stands as its reference."""

    first: Name
    second: Name
    transform: Transform
    bound: BoundMap


def link_images[Name](
    images: Mapping[Name, Image], results: Mapping[Name, Registration], partners: int, progress: Progress
) -> list[Link[Name]]:
    """Each image with so many `partners`: those that overlap it most, and lie on the reference most surely."""

    def promise(one: Name, other: Name) -> float:
        return _shared(results[one], results[other]).area * (0.1 + results[other].quality.coverage)

    chosen = {
        one: sorted(set(results) - {one}, key=lambda other: (-promise(one, other), str(other)))[:partners]
        for one in results
    }
    pairs = [
        (one, other)
        for one, other in combinations(results, 2)
        if (other in chosen[one] or one in chosen[other]) and promise(one, other)
    ]
    links = []
    for index, (one, other) in enumerate(pairs):
        progress(index / len(pairs), "Checking the images against each other")
        found = _linked(Grey(images[one]), Grey(images[other]), results[one], results[other])
        log.debug("%s and %s %s", one, other, "are linked" if found else "have too little in common")
        links += [Link(one, other, *found)] if found else []
    return links


def _shared(one: Registration, other: Registration) -> Box:
    return one.overlap.within(other.overlap)


def _linked(first: Grey, second: Grey, one: Registration, other: Registration) -> tuple[Transform, BoundMap] | None:
    shared = _shared(one, other)
    if min(shared.shape) * min(one.scale, other.scale) < _NARROWEST_PX:
        return None
    points = shared.lattice(min(shared.shape) / 4).reshape(-1, 2)
    pixel = max(1, one.scale / other.scale)
    step = max(pixel, one.scale * min(np.sqrt(shared.area) / _FIRST_SIDE, min(shared.shape) / (2 * _NARROWEST_PX)))
    seeds = Matches.between(one.reference_to_moving(points), other.reference_to_moving(points), 2 * step)
    alignment = first_alignment(first, second, seeds, step)
    if len(alignment.evidence) < 2 * _BELIEVABLE:
        alignment = closer_look(first, second, alignment)
    if len(alignment.evidence) < _BELIEVABLE:
        return None
    estimate = refined_estimate(first, second, refine(first, second, alignment, silent), "spline", None)
    return estimate.transform, estimate.bound
