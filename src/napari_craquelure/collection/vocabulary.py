"""Descriptors in 26 bytes: the nearest of 2048 visual words, and the product-quantised residual.

This is IVFADC (Jégou, Douze and Schmid, 2011). `models.vocabulary` learns both quantisers.
"""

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
WORDS = 2048
PARTS = 48  # sub-quantisers of a residual
BITS = 4  # of each
WORD_BYTES = 2
RESIDUAL_BYTES = PARTS * BITS // 8
CODE_BYTES = WORD_BYTES + RESIDUAL_BYTES


def encode(descriptors: np.ndarray) -> np.ndarray:
    return np.asarray(_codec().sa_encode(descriptors))


def decode(codes: np.ndarray) -> np.ndarray:
    return np.asarray(_codec().sa_decode(codes))


def words_of(codes: np.ndarray) -> np.ndarray:
    return codes[:, :WORD_BYTES].copy().view("<u2").ravel()


def nearest_words(descriptors: np.ndarray, count: int) -> np.ndarray:
    """(N, count), nearest first."""
    return np.asarray(_codec().quantizer.search(descriptors, count)[1])


@cache
def word_centres() -> np.ndarray:
    return _stored()["words"].astype(np.float32)


def residual_centres() -> np.ndarray:
    """(48, 16, 2): what each value of each part of a code stands for."""
    return _stored()["remainders"].reshape(PARTS, 2**BITS, -1)


def residual_scanner() -> faiss.IndexPQFastScan:
    """An empty index for the residuals of one word."""
    return _trained(faiss.IndexPQFastScan(DESCRIPTOR_SIZE, PARTS, BITS))


def _codec() -> faiss.IndexIVFPQ:
    if sys.platform == "darwin":  # its threads and torch's crash each other there. The setting is for this thread.
        faiss.omp_set_num_threads(1)
    return _shared_codec()


@cache
def _shared_codec() -> faiss.IndexIVFPQ:
    words = faiss.IndexFlatL2(DESCRIPTOR_SIZE)
    words.add(word_centres())
    return _trained(faiss.IndexIVFPQ(words, DESCRIPTOR_SIZE, WORDS, PARTS, BITS))


def _trained(index: faiss.Index) -> faiss.Index:
    # By plain pointers, because SimpleITK, once it is loaded, takes faiss's wrapped vectors for its own.
    for part, centres in enumerate(residual_centres()):
        index.pq.set_params(faiss.swig_ptr(centres), part)
    index.is_trained = True
    return index


@cache
def _stored() -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(SHIPPED_VOCABULARY)
