import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import from_arrays
from napari_craquelure.imaging.lazy import lazy_pixels, remembered

PIXELS = np.random.default_rng(0).integers(0, 255, (600, 530, 3), np.uint8)


def index(length):
    return st.one_of(st.integers(-length, length - 1), st.slices(length))


@given(st.tuples(*map(index, PIXELS.shape)))
def test_lazy_pixels_slice_like_an_array(key):
    lazy = remembered(lazy_pixels(lambda box, bands: PIXELS[(*box.slices, bands)], PIXELS.shape, PIXELS.dtype))
    assert np.array_equal(np.asarray(lazy[key]), PIXELS[key])


def draw(box, bands):
    return PIXELS[(*box.slices, bands)]


def test_lazy_pixels_compute_like_an_array_and_can_be_sent_to_a_cluster():
    lazy = lazy_pixels(draw, PIXELS.shape, PIXELS.dtype)
    assert np.array_equal(np.asarray(lazy == 7), PIXELS == 7)
    assert np.array_equal(np.asarray(255 - lazy), 255 - PIXELS)
    assert np.array_equal(np.asarray(lazy.max(axis=2)), PIXELS.max(axis=2))
    assert np.array_equal(pickle.loads(pickle.dumps(lazy)), PIXELS)


@pytest.mark.parametrize(
    ("shape", "upright", "rgb"),
    [
        ((3, 50, 70), (50, 70, 3), True),
        ((50, 70, 4), (50, 70, 4), True),
        ((28, 50, 70), (50, 70, 28), False),
        ((1, 50, 70), (50, 70), False),
    ],
)
def test_bands_are_never_taken_for_space(shape, upright, rgb):
    image = from_arrays([np.zeros(shape)])
    assert (image.shape, image.rgb) == (upright, rgb)


@pytest.mark.parametrize("array", [np.zeros(9), np.zeros((2, 3, 40, 40)), np.zeros((0, 9)), np.zeros((9, 9), complex)])
def test_what_is_not_a_flat_image_is_refused(array):
    with pytest.raises(CraquelureError, match="not a flat image"):
        from_arrays([array])
