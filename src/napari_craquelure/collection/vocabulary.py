"""Descriptors in 26 bytes: the nearest of 2048 words, and what is left over. `models.vocabulary` makes the words."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from napari_craquelure.features.network import DESCRIPTOR_SIZE

if sys.platform == "darwin":  # faiss and torch each bring an OpenMP there, and the second to start would abort
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")

import faiss

SHIPPED_VOCABULARY = Path(__file__).with_name("vocabulary.safetensors")
WORDS, PARTS, BITS = 2048, 48, 4
CODE_BYTES = 26


def empty_index() -> faiss.IndexIVFPQ:
    calm_threads()
    index = faiss.IndexIVFPQ(_words(), DESCRIPTOR_SIZE, WORDS, PARTS, BITS)
    # By plain pointers, because SimpleITK, once it is loaded, takes faiss's wrapped vectors for its own.
    for part, centroids in enumerate(_stored()["remainders"].reshape(PARTS, -1)):
        index.pq.set_params(faiss.swig_ptr(centroids), part)
    index.is_trained = True
    return index


def for_quick_scans(index: faiss.IndexIVFPQ) -> faiss.IndexIVFPQFastScan:
    """A copy that can only be searched. It needs nothing of the original but the words, which are kept."""
    index.precompute_table()
    quick = faiss.IndexIVFPQFastScan(index)
    quick.orig_invlists, quick.referenced_objects = None, []  # or faiss would keep the original, at twice the memory
    return quick


def calm_threads() -> None:
    """Call before faiss is used, in the same thread. On macOS, its threads and torch's crash each other."""
    if sys.platform == "darwin":
        faiss.omp_set_num_threads(1)


def encode(descriptors: np.ndarray) -> np.ndarray:
    calm_threads()
    return np.asarray(_codec().sa_encode(descriptors))


def decode(codes: np.ndarray) -> np.ndarray:
    calm_threads()
    return np.asarray(_codec().sa_decode(codes))


@cache
def _stored() -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(SHIPPED_VOCABULARY)


@cache
def _words() -> faiss.IndexFlatL2:
    words = faiss.IndexFlatL2(DESCRIPTOR_SIZE)
    words.add(_stored()["words"].astype(np.float32))
    return words


_codec = cache(empty_index)
