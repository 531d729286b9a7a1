"""Sort the impressions of one motif into blocks, and each block's by wear."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.collection.store import Entry
from napari_craquelure.imaging.preview import fitted, resized
from napari_craquelure.prints.blocks import same_block_probability
from napari_craquelure.prints.impressions import Impression, match_impressions, warp_ink
from napari_craquelure.prints.states import study_wear
from napari_craquelure.progress import Progress, part

THUMBNAIL = 240  # px
_COMPARED = 3  # impressions of a block that a new one is compared with
_KEPT_DECODED = 16


class Placed(NamedTuple):
    number: int  # among the entries
    state: int | None
    losses: np.ndarray | None  # a thumbnail


def sort_into_blocks(entries: Sequence[Entry], progress: Progress) -> list[list[Placed]]:
    """The largest block first, and in each the least worn first and the undecided last."""
    impression = lru_cache(_KEPT_DECODED)(lambda number: Impression(entries[number].signature(), entries[number].size))
    blocks: list[list[int]] = []
    for number in range(len(entries)):
        progress(0.5 * number / len(entries), "Telling blocks from their copies")
        # An impression joins, and so unites, the blocks with which it has an impression in common.
        own = impression(number)
        same = [block for block in blocks if any(_one_block(impression(one), own) for one in block[:_COMPARED])]
        united = [*(one for block in same for one in block), number]
        blocks = [*(block for block in blocks if block not in same), united]
    blocks.sort(key=len, reverse=True)
    return [_by_wear(block, impression, part(progress, 0.5, 1)) for block in blocks]


def _one_block(first: Impression, second: Impression) -> bool:
    if (match := match_impressions(first, second)) is None:
        return False
    return same_block_probability(match, first.ink, warp_ink(match, second.ink, first.ink.shape)) > 0.5


def _by_wear(numbers: list[int], impression: Callable[[int], Impression], progress: Progress) -> list[Placed]:
    if len(numbers) == 1:
        return [Placed(numbers[0], None, None)]
    reference = impression(numbers[0])
    inks = np.full((len(numbers), *reference.ink.shape), np.nan, np.float32)
    inks[0] = reference.ink
    for index, number in enumerate(numbers[1:], start=1):
        progress(0, "Comparing the wear")
        if match := match_impressions(reference, impression(number)):
            inks[index] = warp_ink(match, impression(number).ink, reference.ink.shape)
    wear = study_wear(inks, progress)
    losses = map(_picture_of_losses, inks, wear.lost, strict=True)
    placed = map(Placed, numbers, wear.states, losses, strict=True)
    return sorted(placed, key=lambda one: one.state or np.inf)


def _picture_of_losses(ink: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Pale ink, and the losses in red, fat enough to show."""
    picture = np.dstack([np.rint(255 - 100 * np.nan_to_num(ink)).astype(np.uint8)] * 3)
    picture[cv2.dilate(lost.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0] = 220, 0, 0
    return resized(picture, fitted(ink.shape, THUMBNAIL))
