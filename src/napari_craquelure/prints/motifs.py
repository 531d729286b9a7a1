"""Which illustrations have the same design, whether from one block or from copies of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_craquelure.collection.finder import Finder
from napari_craquelure.collection.postings import in_memory
from napari_craquelure.collection.store import Entry
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress

_NEIGHBOURS = 8
_MOSTLY = 0.45  # of each illustration must lie on the other
_SPREAD = 0.1  # of the windows in the overlap must fit: a shared frame or border is not a shared design
_STRONG = 60  # the score of a link that holds by itself


class Link(NamedTuple):
    first: int
    second: int
    score: float
    outline: np.ndarray  # (4, 2): the corners of the second, in the pixels of the first


def find_links(entries: Sequence[Entry], progress: Progress) -> list[Link]:
    postings = in_memory((number, entry.places, entry.codes) for number, entry in enumerate(entries))
    finder = Finder(postings, lambda number: entries[number].signature())
    links = []
    for number, entry in enumerate(entries):
        progress(number / len(entries), f"Matching illustration {number + 1} of {len(entries)}")
        query = entry.signature()
        for other, match in finder.rigid_matches(query, _NEIGHBOURS, {number}).items():
            if match.coverage > _SPREAD:
                outline = match.transform.moving_to_reference(match.other.grey.box.corners)
                links.append(Link(number, other, match.score, rescaled(outline, query.grey.box.shape, entry.size)))
    return links


def agreed_box(box: Box, links: Sequence[Link]) -> Box:
    """Each side where most impressions of the design have it. Type that touches a cut seldom does so twice."""
    theirs = [np.add(Box.around(link.outline), np.tile(box.origin, 2)) for link in links]
    return Box(*np.rint(np.median([box, *theirs], axis=0)).astype(int).tolist()) if len(theirs) > 1 else box


def motif_groups(boxes: Sequence[Box], links: Sequence[Link]) -> np.ndarray:
    """Connected components. A group falls apart where a weak link joins two that have no neighbour in common."""
    links = [link for link in links if _covers_both(boxes[link.first], link.outline)]
    near: list[set[int]] = [set() for _ in boxes]
    for first, second, *_ in links:
        near[first].add(second)
        near[second].add(first)
    firm = [
        (first, second)
        for first, second, score, _ in links
        if score > _STRONG or near[first] & near[second] or 1 in (len(near[first]), len(near[second]))
    ]
    ends = np.reshape(firm, (-1, 2)).astype(int).T
    graph = coo_array((np.ones(len(firm)), tuple(ends)), (len(boxes),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def _covers_both(box: Box, outline: np.ndarray) -> bool:
    other = Box.around(outline)
    return other.within(Box.of(box.shape)).area > _MOSTLY * max(box.area, other.area)
