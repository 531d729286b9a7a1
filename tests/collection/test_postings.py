import numpy as np
import pytest
from scipy.spatial.distance import cdist

from napari_craquelure.collection.postings import LABELS, NOTHING, find_neighbours, in_memory
from napari_craquelure.collection.vocabulary import decode, encode, word_centres


@pytest.mark.parametrize("count", [1, 31, 32, 33, 700])
def test_the_fast_scan_finds_what_brute_force_does(count, monkeypatch):
    monkeypatch.setattr("napari_craquelure.collection.postings.IMAGES_AT_ONCE", 2)
    rng = np.random.default_rng(count)
    codes = encode(word_centres()[rng.integers(3, size=3 * count)] + rng.normal(0, 0.06, (3 * count, 96)).astype("f4"))
    places = rng.integers(8, size=(3 * count, 3))
    source = in_memory(zip(range(3), np.split(places, 3), np.split(codes, 3), strict=True))
    labels = np.ravel_multi_index((np.arange(3).repeat(count), *places.T), LABELS)
    queries = decode(codes) + rng.normal(0, 0.01, (3 * count, 96)).astype("f4")

    distances, found = find_neighbours(source, queries, np.full(3 * count, 8))

    exact = cdist(queries, decode(codes), "sqeuclidean")
    assert (found[:, 0] == labels[exact.argmin(axis=1)]).all()
    assert distances[:, 0] == pytest.approx(exact.min(axis=1), abs=0.02)
    assert set(found.ravel()) <= {*labels, NOTHING}
