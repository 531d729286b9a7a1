"""An inverted file (Sivic and Zisserman, 2003): the keypoints of many images, listed by their visual word.

They are laid out for faiss's fast scan. A search takes one word's postings at a time, so few are ever in memory.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from napari_craquelure.collection import vocabulary
from napari_craquelure.collection.vocabulary import BITS, RESIDUAL_BYTES, WORD_BYTES, WORDS, faiss

NEIGHBOURS = 12
LABELS = 2**30, 8, 2048, 2048  # a keypoint's image, level, row and column share one number
NOTHING = -1  # the label of a missing neighbour
FARTHEST = 4.0  # its squared distance
BLOCK = 32  # codes that the fast scan takes at once
IMAGES_AT_ONCE = 4000  # inverting takes about 0.15 MB of memory for each
_THREADS = min(8, os.cpu_count() or 1)
_WORDS_IN_A_TASK = 32
_BYTES_IN_A_SCAN = 2**21


class Postings(NamedTuple):
    """Those of one word, in whole blocks. Joining the bytes of two gives the postings of both."""

    residuals: bytes
    labels: bytes  # int64


EncodedImage = tuple[int, np.ndarray, np.ndarray]
"""An image's number, and its keypoints' places and codes."""

InvertedFile = Callable[[list[int]], Iterable[Iterable[Postings]]]
"""Gives the postings of each of some words. It is called from several threads."""


def invert(images: Iterable[EncodedImage]) -> dict[int, Postings]:
    """By word. Words that no image has are left out."""
    labelled = [(np.ravel_multi_index((number, *places.T), LABELS), codes) for number, places, codes in images]
    labels, codes = (np.concatenate(arrays) for arrays in zip(*labelled, strict=True))
    del labelled
    padding = _unlikely_residual()
    return {
        word: _in_blocks(codes.take(members, axis=0)[:, WORD_BYTES:], labels[members], padding)
        for word, members in _grouped(vocabulary.words_of(codes)).items()
    }


def in_memory(images: Iterable[EncodedImage]) -> InvertedFile:
    remaining = iter(images)
    parts = [invert(chain([first], islice(remaining, IMAGES_AT_ONCE - 1))) for first in remaining]
    return lambda words: ([part[word] for part in parts if word in part] for word in words)


def find_neighbours(
    inverted_file: InvertedFile, descriptors: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances and the labels (N, 12) of the nearest stored keypoints, nearest first.

    `probes` (N,) says among how many of its nearest words each descriptor looks.
    """
    words = vocabulary.nearest_words(descriptors, int(probes.max(initial=1)))
    queries, ranks = np.nonzero(np.arange(words.shape[1]) < probes[:, None])
    visits = _grouped(words[queries, ranks].astype(np.uint16))
    distances = np.full((*words.shape, NEIGHBOURS), FARTHEST, np.float32)
    labels = np.full(distances.shape, NOTHING)

    def scan_words(some: list[int]) -> None:
        faiss.omp_set_num_threads(1)
        scanner = vocabulary.residual_scanner()
        for word, postings in zip(some, inverted_file(some), strict=True):
            cells = queries[visits[word]], ranks[visits[word]]
            residuals = descriptors[cells[0]] - vocabulary.word_centres()[word]
            if found := [_scan(scanner, batch, residuals) for batch in _batched(postings)]:
                distances[cells], labels[cells] = _nearest(*map(np.hstack, zip(*found, strict=True)))

    with ThreadPoolExecutor(_THREADS) as pool:
        wanted = list(visits)
        list(pool.map(scan_words, (wanted[at : at + _WORDS_IN_A_TASK] for at in range(0, WORDS, _WORDS_IN_A_TASK))))
    shape = len(words), words.shape[1] * NEIGHBOURS
    return _nearest(distances.reshape(shape), labels.reshape(shape))


def _nearest(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = np.arange(len(distances))[:, None], np.argsort(distances, axis=1)[:, :NEIGHBOURS]
    return distances[best], labels[best]


def _batched(postings: Iterable[Postings]) -> Iterator[list[Postings]]:
    """A common word has millions of postings, and each scan has a fixed cost."""
    batch: list[Postings] = []
    size = 0
    for one in postings:
        batch.append(one)
        size += len(one.residuals)
        if size > _BYTES_IN_A_SCAN:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _grouped(words: np.ndarray) -> dict[int, np.ndarray]:
    """Where each word occurs."""
    groups = np.split(np.argsort(words, kind="stable"), np.cumsum(np.bincount(words, minlength=WORDS))[:-1])
    return {word: members for word, members in enumerate(groups) if len(members)}


def _unlikely_residual() -> np.ndarray:
    """The longest one, so that padding displaces no real neighbour."""
    parts = np.linalg.norm(vocabulary.residual_centres(), axis=2).argmax(axis=1).astype(np.uint8)
    return np.asarray(parts[::2] | parts[1::2] << BITS)


def _in_blocks(residuals: np.ndarray, labels: np.ndarray, padding: np.ndarray) -> Postings:
    spare = -len(labels) % BLOCK
    padded = np.vstack([residuals, np.tile(padding, (spare, 1))])
    # For each part, a block has 16 bytes. Their low halves hold codes 0, 8, 1, 9, ... and their high halves 16, 24, ...
    low, high = padded.reshape(-1, 2, 2, 8, RESIDUAL_BYTES).transpose(1, 0, 4, 3, 2).copy()
    blocks = np.stack([low & 0x0F | high << BITS, low >> BITS | high & 0xF0], axis=2)
    return Postings(blocks.tobytes(), np.append(labels, np.full(spare, NOTHING)).astype("<i8").tobytes())


def _scan(scanner: faiss.Index, postings: list[Postings], residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = np.frombuffer(b"".join(one.residuals for one in postings), np.uint8)
    labels = np.frombuffer(b"".join(one.labels for one in postings), "<i8")
    if len(labels) % BLOCK or len(blocks) != len(labels) * RESIDUAL_BYTES:  # faiss trusts its input
        raise ValueError("it is damaged; delete it and index the folder again")
    faiss.copy_array_to_AlignedTable(blocks, scanner.codes)
    scanner.ntotal = scanner.ntotal2 = len(labels)
    distances, positions = scanner.search(residuals, NEIGHBOURS)
    found = np.where(positions < 0, NOTHING, labels[positions])
    return np.where(found == NOTHING, FARTHEST, distances), found
