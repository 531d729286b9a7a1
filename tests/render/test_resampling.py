"""No value is invented, and none is lost."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_craquelure as cq
from napari_craquelure.geometry.transform import rotation, scaling
from napari_craquelure.imaging.pyramid import shrink
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import resample
from napari_craquelure.render.stitch import Piece, stitch
from tests.scenes import known

SIZE = 90, 120
GRID = np.moveaxis(np.indices(SIZE), 0, -1).astype(float)
NOISE = np.random.default_rng(0).integers(1, 255, SIZE, np.uint8)


@given(st.sampled_from(["cubic", "linear", "nearest"]), st.sampled_from(["f4", "i2", "u4"]), st.floats(-30, 30))
def test_values_stay_within_the_range_of_their_four_neighbours(method, dtype, degrees):
    counts = np.random.default_rng(0).poisson(0.3, SIZE).astype(dtype) * 100
    places = GRID @ rotation(degrees) * 0.4 + 25.123
    drawn = np.asarray(resample(cq.Image((counts,)), lambda at: at @ rotation(degrees) * 0.4 + 25.123, [SIZE], method))
    corners = [np.floor(places + side).astype(int) for side in ([0, 0], [0, 1], [1, 0], [1, 1])]
    around = np.stack([counts[corner[..., 0], corner[..., 1]] for corner in corners])
    assert (drawn >= around.min(axis=0) - 0.1).all()
    assert (drawn <= around.max(axis=0) + 0.1).all()


@pytest.mark.parametrize("step", [0.5, 1, 1.7, 5])
def test_what_is_not_a_number_does_not_spread(step):
    values = np.where(np.random.default_rng(0).random((600, 600, 2)) < 0.02, np.nan, 7).astype(np.float32)
    drawn = np.asarray(resample(cq.Image((values,)), lambda at: at * step + 0.3, [SIZE]))
    assert np.isnan(drawn).mean() <= 0.03
    assert np.isnan(drawn).any() or step > 2
    assert drawn[np.isfinite(drawn)] == pytest.approx(7)


@pytest.mark.parametrize("step", [0.4, 1, 3])
def test_no_data_does_not_darken_its_neighbours(step):
    has_data = ndimage.binary_dilation(NOISE > 250, iterations=4)
    image = cq.Image((has_data * np.uint8(200),), has_data=cq.Image((has_data,)))
    drawn = resample(image, lambda at: at * step + 0.3, [SIZE])
    assert np.array_equal(drawn, np.asarray(drawn.has_data) * 200)


@pytest.mark.parametrize("options", [{"labels": True}, {"interpolation": "nearest"}])
def test_labels_are_not_read_from_averaged_levels(options):
    labels = np.random.default_rng(0).integers(0, 2, (128, 9000), np.uint8) * 100
    pyramid = cq.Image((labels, shrink(labels, (64, 4500)), shrink(labels, (32, 2250))))
    warped = cq.warp(pyramid, known((8, 562), labels.shape, scaling(1 / 16)), **options)
    assert set(np.unique(np.asarray(warped))) == {0, 100}


@given(st.floats(0, 180), st.integers(1, 9), st.floats(0, 5))
def test_a_jump_is_sharp_and_a_gap_has_no_data(degrees, jump, gap):
    def to_source(points):
        across = (points - [45.3, 60.2]) @ rotation(degrees)[0]
        moved = points + np.where(across > 0, jump, 0)[..., None]
        return np.where((np.abs(across - gap / 2) < gap / 2)[..., None], np.nan, moved)

    source = np.pad(NOISE, (0, 10), constant_values=1)
    places = to_source(GRID)
    drawn = resample(cq.Image((source,)), to_source, [SIZE])
    assert np.array_equal(drawn.has_data, np.isfinite(places[..., 0]))
    assert np.array_equal(drawn, source[tuple(np.nan_to_num(places).astype(int).T)].T * np.isfinite(places[..., 0]))


@pytest.mark.parametrize("period", [8, 16, 23])
def test_a_wobble_between_the_knots_is_followed(period):
    def to_source(points):
        return points + 3 + 2 * np.sin(2 * np.pi * (points[..., :1] + 0.5) / period) * [0, 1]

    ramp = np.indices((100, 130), np.float32)[1]
    drawn = np.asarray(resample(cq.Image((ramp,)), to_source, [SIZE], "linear"))
    assert drawn == pytest.approx(to_source(GRID)[..., 1], abs=0.1)


def piece(number, pixels, corner, **facts):
    return Piece(number, cq.Image((pixels,), **facts), lambda at: at - corner, Box.of(SIZE))


@pytest.mark.parametrize("misplaced", [0, 0.3])
def test_pieces_that_abut_leave_no_band(misplaced):
    halves = [piece(1, NOISE[:45], (-2 * misplaced, 0)), piece(2, NOISE[45:], (45 + misplaced, 0))]
    joined, numbers = stitch(halves, SIZE)
    assert np.asarray(joined).all()
    assert np.asarray(joined.has_data).all()
    assert np.asarray(numbers).all()
    assert misplaced or np.array_equal(joined, NOISE)


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_real_zeros_erase_nothing_and_bias_nothing(share):
    counts = NOISE * (np.random.default_rng(1).random(SIZE) < share)
    counts[:20, :30] = 0
    joined, _ = stitch([piece(1, counts[:, :80], (0, 0)), piece(2, counts[:, 40:], (0, 40))], SIZE)
    assert np.array_equal(joined, counts)
    assert np.asarray(joined.has_data).all()


@pytest.mark.parametrize("gap", ["black", "nan", "mask"])
def test_a_neighbour_fills_what_a_piece_lacks(gap):
    flat = np.full(SIZE, 100, np.float32)
    corner = GRID.sum(axis=2) < 40
    lacking = np.where(corner, {"black": 0, "nan": np.nan, "mask": 7}[gap], flat).astype(np.float32)
    facts = {"has_data": cq.Image((~corner,))} if gap == "mask" else {}
    joined, _ = stitch([piece(1, lacking, (0, 0), **facts), piece(2, flat, (0, 0), simulated=True)], SIZE)
    assert np.asarray(joined) == pytest.approx(flat, abs=0.01)
    assert joined.simulated


def test_the_mask_is_the_same_before_and_after_the_pixels_are_drawn():
    def shifted():
        return resample(cq.Image((np.full((1100, 1100), 9, np.uint8),)), lambda points: points + 300, [(1100, 1100)])

    drawn = shifted()
    assert np.array_equal(np.asarray(drawn) > 0, drawn.has_data)
    assert np.array_equal(drawn.has_data, shifted().has_data)
