"""A collection of printed sheets: its illustrations, their motifs, their blocks, and the order of their printing."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.collection.store import Entry
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.images import read_image
from napari_craquelure.prints.blocks import chance_of_one_block
from napari_craquelure.prints.illustrations import find_illustrations
from napari_craquelure.prints.impressions import Impression, ink_in_line, match_impressions
from napari_craquelure.prints.motifs import Link, agreed_box, find_links, motif_groups
from napari_craquelure.prints.wear import earlier_of, losses
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.render.resample import cropped

_WITNESSES = 3  # impressions of a block that a new one is compared with
_RIVALS = 24  # places apart, by amount of ink, within which two impressions are compared for wear


@dataclass(frozen=True, eq=False)
class Illustration:
    page: Path
    box: Box
    entry: Entry = field(repr=False)
    motif: int = 0  # from 1, as are the two below
    block: int = 0
    state: int | None = None  # its place among the block's impressions, least worn first; None if undecided


@dataclass(frozen=True, eq=False)
class Census:
    sheets: list[Path]
    illustrations: list[Illustration]  # by motif, block and wear
    unreadable: dict[Path, str]

    def __str__(self) -> str:
        motifs, blocks = (len({getattr(one, name) for one in self.illustrations}) for name in ("motif", "block"))
        return (
            f"Sheets: {len(self.sheets)}. Illustrations: {len(self.illustrations)}. Motifs: {motifs}. Blocks: {blocks}."
        )


def take_census(
    folder: PathLike,
    boxes: Mapping[Path, ArrayLike] | None = None,
    *,
    cropped_already: bool = False,
    progress: Progress = silent,
) -> Census:
    """Study every page under a folder. `boxes` take the place of the automatic ones, on the pages that they name."""
    given = {Path(page).resolve(): np.reshape(own, (-1, 4)) for page, own in (boxes or {}).items()}
    pages, found, unreadable = images_under(folder), list[Illustration](), {}
    for done, path in enumerate(pages):
        progress(0.25 * done / len(pages), f"Reading page {done + 1} of {len(pages)}")
        try:
            page = read_image(path)
            own = given.get(path.resolve(), np.array([Box.of(page.size)]) if cropped_already else None)
            found += [_cut(path, page, box) for box in (find_illustrations(page) if own is None else own)]
        except CraquelureError as error:
            unreadable[path] = str(error)
    links, linked = (
        find_links([one.entry for one in found], part(progress, 0.25, 0.6)),
        defaultdict[int, list[Link]](list),
    )
    motifs = motif_groups([one.box for one in found], links)
    for link in links:
        linked[link.first] += [link] if motifs[link.first] == motifs[link.second] else []
    groups = defaultdict(list)
    for number, one in enumerate(found):
        progress(0.6, "Adjusting the boxes")
        box = one.box if cropped_already or one.page.resolve() in given else agreed_box(one.box, linked[number])
        has_moved = np.abs(np.subtract(box, one.box)).max() > 0.04 * max(box.shape)
        groups[motifs[number]].append(_cut(one.page, read_image(one.page), box) if has_moved else one)
    sheets = [path for path in pages if path not in unreadable]
    return Census(sheets, _numbered(groups.values(), part(progress, 0.6, 1)), unreadable)


def _cut(path: Path, page: Image, sides: Iterable[float]) -> Illustration:
    box = Box(*(round(side) for side in sides)).within(Box.of(page.size))
    if min(box.shape) < 16:
        raise CraquelureError(f"A box on {path.name} covers fewer than 16 pixels of the page each way.")
    return Illustration(path, box, Entry.of(box.shape, Impression.of(cropped(page, box)).signature))


def _numbered(motifs: Iterable[list[Illustration]], progress: Progress) -> list[Illustration]:
    motifs, numbered, block = sorted(motifs, key=len, reverse=True), list[Illustration](), 0
    total = sum(map(len, motifs))
    for motif, members in enumerate(motifs, start=1):
        done = len(numbered) / total
        for impressions in _blocks(members, part(progress, done, done)):
            block += 1
            numbered += [
                replace(one, motif=motif, block=block) for one in _by_wear(impressions, part(progress, done, done))
            ]
    return numbered


def _impression(illustration: Illustration) -> Impression:
    return Impression(illustration.entry.signature(), illustration.entry.size)


def _blocks(members: Sequence[Illustration], progress: Progress) -> list[list[Illustration]]:
    """An impression joins, and so unites, the blocks with which it has an impression in common."""
    blocks: list[list[Illustration]] = []
    for member in members:
        progress(0, f"Comparing the impressions of {members[0].page.name}")
        own = _impression(member)
        same = [block for block in blocks if any(_one_block(_impression(one), own) for one in block[:_WITNESSES])]
        blocks = [block for block in blocks if block not in same] + [
            [*(one for block in same for one in block), member]
        ]
    return sorted(blocks, key=len, reverse=True)


def _one_block(first: Impression, second: Impression) -> bool:
    if (match := match_impressions(first, second)) is None:
        return False
    return chance_of_one_block(match, first.ink, ink_in_line(match, second.ink, first.ink.shape)) > 0.5


def _by_wear(members: Sequence[Illustration], progress: Progress) -> list[Illustration]:
    """Ranked by how often each is the less worn of a pair. Those that can't be told apart share a state."""
    first = _impression(members[0])
    inks = {0: first.ink}
    for index, other in enumerate(map(_impression, members[1:]), start=1):
        progress(0, f"Ordering the impressions of {members[0].page.name}")
        if match := match_impressions(first, other):
            inks[index] = ink_in_line(match, other.ink, inks[0].shape)
    wins, by_ink = np.zeros((len(members),) * 2), sorted(inks, key=lambda index: np.nanmean(inks[index]))
    for (place, one), (other_place, another) in combinations(enumerate(by_ink), 2):
        if other_place - place <= _RIVALS:
            progress(0, f"Ordering the impressions of {members[0].page.name}")
            earlier = earlier_of(losses(inks[another], inks[one]), losses(inks[one], inks[another]))
            wins[one, another] = {"first": 1, "second": -1, "undecided": 0}[earlier]
    wins -= wins.T
    ranked, state, peers = [], 1, list[int]()
    for index in np.argsort(-wins.sum(axis=1), kind="stable"):
        if wins[index].any():
            if wins[peers, index].sum() > 0:
                state, peers = state + 1, []
            peers.append(index)
        ranked.append(replace(members[index], state=state if wins[index].any() else None))
    return ranked
