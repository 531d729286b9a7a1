"""A collection of printed sheets: its illustrations, their subjects, motifs and blocks, and the order of printing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.collection.store import Entry
from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.books import survey_pages
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.images import read_image
from napari_craquelure.prints.encoder import Encoder, load_encoder
from napari_craquelure.prints.illustrations import find_illustrations
from napari_craquelure.prints.impressions import Impression
from napari_craquelure.prints.motifs import Link, agreed_box, find_links, motif_groups
from napari_craquelure.prints.sorting import sort_into_blocks
from napari_craquelure.prints.subjects import embed, subject_groups
from napari_craquelure.progress import Progress, part, silent

_SMALLEST_BOX = 16  # px
_MOVED = 0.04  # of its length: a box that is corrected by less stays as it is
_SUBJECT_SAMPLES = 2  # impressions of a motif whose embeddings are averaged


@dataclass(frozen=True, eq=False)
class Illustration:
    """One impression on a page, and its place in the census."""

    page: Path
    box: Box
    entry: Entry = field(repr=False)
    motif: int = 0  # from 1, as are the three below
    block: int = 0
    state: int | None = None  # its place among the block's impressions, least worn first; None if undecided
    subject: int | None = None  # None if subjects were not looked for
    losses: np.ndarray | None = field(default=None, repr=False)  # a picture of what it lacks, if its block has others


@dataclass(frozen=True, eq=False)
class Census:
    """What `take_census` found. Print it for the counts."""

    folder: Path
    sheets: list[Path]
    illustrations: list[Illustration]  # by subject, motif, block and wear
    unreadable: dict[Path, str]  # every file that was skipped, with the reason
    subject_problem: str = ""  # why there are no subjects, although they were asked for

    def __str__(self) -> str:
        counts = {
            "Sheets": len(self.sheets),
            "Illustrations": len(self.illustrations),
            "Motifs": len({one.motif for one in self.illustrations}),
            "Blocks": len({one.block for one in self.illustrations}),
        }
        if subjects := {one.subject for one in self.illustrations} - {None}:
            counts["Subjects"] = len(subjects)
        tally = " ".join(f"{name}: {count}." for name, count in counts.items())
        return f"{tally} Not grouped by subject. {self.subject_problem}" if self.subject_problem else tally


def take_census(
    folder: PathLike,
    boxes: Mapping[Path, ArrayLike] | None = None,
    *,
    cropped_already: bool = False,
    subjects: bool = True,
    model: PathLike | None = None,
    progress: Progress = silent,
) -> Census:
    """Study every page under a folder.

    Args:
        folder: The pages, or one book as a PDF or a TIFF.
        boxes: They take the place of the automatic ones, on the pages that they name.
        cropped_already: Whether each image is one illustration.
        subjects: Whether to group the motifs by subject. If the model can't be downloaded, the census says so.
        model: A folder that holds the subject model. By default it is downloaded, once.
        progress: Is told how far the work is.

    >>> census = cq.prints.take_census("pages")
    >>> [one.page.name for one in census.illustrations if one.block == 1]
    """
    files = survey_pages(folder)
    pages = files.images
    encoder, problem = _encoder(model, part(progress, 0, 0.05)) if subjects else (None, "")
    given = {Path(page).resolve(): np.reshape(own, (-1, 4)) for page, own in (boxes or {}).items()}
    found, unreadable = _read_pages(pages, given, cropped_already, part(progress, 0.05, 0.25))
    links = find_links([one.entry for one in found], part(progress, 0.25, 0.55))
    labels = motif_groups([one.box for one in found], links)
    if not cropped_already:
        found = _with_agreed_boxes(found, labels, links, set(given), part(progress, 0.55, 0.6))
    motifs = _grouped(found, labels)
    by_subject = _by_subject(motifs, encoder, part(progress, 0.6, 0.7))
    sheets = [path for path in pages if path not in unreadable]
    illustrations = _numbered(by_subject, part(progress, 0.7, 1))
    return Census(Path(folder), sheets, illustrations, files.skipped | unreadable, problem)


def _encoder(model: PathLike | None, progress: Progress) -> tuple[Encoder | None, str]:
    """Being offline should not cost the rest of the census. A wrong folder is a mistake, to be told at once."""
    try:
        return load_encoder(model, progress), ""
    except FileError as error:
        if model is not None:
            raise
        return None, str(error)


def _read_pages(
    pages: list[Path], given: dict[Path, np.ndarray], cropped_already: bool, progress: Progress
) -> tuple[list[Illustration], dict[Path, str]]:
    found: list[Illustration] = []
    unreadable = {}
    for done, path in enumerate(pages):
        progress(done / len(pages), f"Reading page {done + 1} of {len(pages)}")
        try:
            page = read_image(path)
            own = given.get(path.resolve(), np.array([Box.of(page.size)]) if cropped_already else None)
            found += [_cut(path, page, box) for box in (find_illustrations(page) if own is None else own)]
        except CraquelureError as error:
            unreadable[path] = str(error)
    return found, unreadable


def _cut(path: Path, page: Image, sides: Iterable[float]) -> Illustration:
    box = Box(*(round(side) for side in sides)).within(Box.of(page.size))
    if min(box.shape) < _SMALLEST_BOX:
        raise CraquelureError(f"A box on {path.name} covers fewer than {_SMALLEST_BOX} pixels of the page each way.")
    return Illustration(path, box, Entry.of(box.shape, Impression.of(cropped(page, box)).signature))


def _with_agreed_boxes(
    found: list[Illustration], motifs: np.ndarray, links: list[Link], fixed: set[Path], progress: Progress
) -> list[Illustration]:
    within_motif = defaultdict(list)
    for link in links:
        if motifs[link.first] == motifs[link.second]:
            within_motif[link.first].append(link)
    adjusted = []
    for number, one in enumerate(found):
        progress(number / len(found), "Adjusting the boxes")
        box = one.box if one.page.resolve() in fixed else agreed_box(one.box, within_motif[number])
        has_moved = np.abs(np.subtract(box, one.box)).max() > _MOVED * max(box.shape)
        adjusted.append(_cut(one.page, read_image(one.page), box) if has_moved else one)
    return adjusted


def _grouped[T](members: Iterable[T], labels: Iterable[Hashable]) -> list[list[T]]:
    """The largest group first."""
    groups = defaultdict(list)
    for member, label in zip(members, labels, strict=True):
        groups[label].append(member)
    return sorted(groups.values(), key=len, reverse=True)


def _by_subject(
    motifs: list[list[Illustration]], encoder: Encoder | None, progress: Progress
) -> dict[int | None, list[list[Illustration]]]:
    if encoder is None:
        return {None: motifs}
    embeddings = []
    for done, members in enumerate(motifs):
        progress(done / len(motifs), f"Looking at the subject of motif {done + 1} of {len(motifs)}")
        embeddings.append(np.mean([embed(encoder, one.entry.preview) for one in members[:_SUBJECT_SAMPLES]], axis=0))
    return dict(enumerate(_grouped(motifs, subject_groups(embeddings)), start=1))


def _numbered(subjects: Mapping[int | None, Sequence[list[Illustration]]], progress: Progress) -> list[Illustration]:
    motifs = [(subject, members) for subject, own in subjects.items() for members in own]
    total = sum(len(members) for _, members in motifs)
    numbered: list[Illustration] = []
    block = 0
    for motif, (subject, members) in enumerate(motifs, start=1):
        own_progress = part(progress, len(numbered) / total, (len(numbered) + len(members)) / total)
        for impressions in sort_into_blocks([one.entry for one in members], own_progress):
            block += 1
            numbered += [
                replace(members[index], subject=subject, motif=motif, block=block, state=state, losses=losses)
                for index, state, losses in impressions
            ]
    return numbered
