import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.tiles import Box
from tests import scenes

WHOLE = Box.of(scenes.SIZE)


def painting(seed=0):
    return np.float32(0.15 + 0.5 * scenes.paint_layer(seed).mean(axis=2) - 0.1 * scenes.cracks(seed))


def share_left(result, marked, clean):
    inner = WHOLE.grown(-10).slices
    return np.std((np.float32(result) - clean)[inner]) / np.std((np.float32(marked) - clean)[inner])


@pytest.mark.parametrize(("periods", "degrees"), [((8, 10), 2), ((4, 5), 40), ((18, 22), -8)])
def test_a_weave_goes_and_the_cracks_stay(periods, degrees):
    clean, woven = film(painting()), film(painting() + 0.08 * canvas(WHOLE, periods, degrees))
    result = cq.analysis.suppress_weave(woven)
    assert result.dtype == woven.dtype
    assert share_left(result, woven, clean) < 0.35
    cracked = scenes.cracks() > 0.5
    depth = [np.mean((cv2.medianBlur(one, 5) - np.float32(one))[cracked]) for one in (np.asarray(result), clean)]
    assert depth[0] == pytest.approx(depth[1], rel=0.15)


def test_the_thread_count_is_given_in_centimetres():
    woven = cq.Image((film(painting() + 0.08 * canvas(WHOLE)),)).with_scale(0.1)
    counts = [float(word) for word in cq.analysis.suppress_weave(woven).summary.split() if word[0].isdigit()]
    assert counts == pytest.approx([10, 12.5], rel=0.04)


def test_no_threads_are_drawn_into_lead_white_or_beside_a_hard_edge():
    absorbance = painting() + 0.08 * canvas(WHOLE)
    absorbance[200:260, 250:330] = 4
    result = np.asarray(cq.analysis.suppress_weave(film(absorbance)))
    assert np.ptp(result[202:258, 252:328]) < 0.01 * 65535


@pytest.mark.parametrize("suppress", [cq.analysis.suppress_weave, cq.analysis.suppress_cradle])
def test_an_image_with_no_support_is_left_alone(suppress):
    rng = np.random.default_rng(0)
    grain = 0.05 * np.cos(np.arange(scenes.SIZE[1]) * 0.8) + painting()
    column = painting(1)
    column[:, 300:360] += 0.3
    framed = np.pad(film(painting(2)), 40)
    mounted = film(0.9 + rng.normal(0, 0.01, scenes.SIZE))
    mounted[50:-50, 50:-50] = film(painting(3))[50:-50, 50:-50]
    for pixels in (
        film(grain),
        film(column),
        framed,
        mounted,
        rng.random((300, 300)),
        np.zeros((200, 200)),
        np.ones((3, 5)),
    ):
        result = suppress(pixels)
        assert np.array_equal(result, pixels)
        assert (result.processing, result.removed) == ((), None)


@pytest.mark.parametrize("degrees", [1, -6])
def test_a_cradle_is_found_and_taken_away(degrees):
    clean, cradled = film(painting()), film(painting() + 0.35 * cradle(WHOLE, scenes.SIZE, degrees))
    result = cq.analysis.suppress_cradle(cradled)
    assert len(result.members) == 7
    assert share_left(result, cradled, clean) < 0.25
    assert np.corrcoef(np.ravel(result.removed), (np.float32(cradled) - clean).ravel())[0, 1] > 0.95


def test_a_large_cradle_is_measured_in_a_copy_and_leaves_no_line(monkeypatch):
    monkeypatch.setattr("napari_craquelure.analysis.cradle.factor_that_fits", lambda size: 2)
    smooth = cv2.GaussianBlur(painting(), (0, 0), 3)
    cradled = film(smooth + 0.35 * cradle(WHOLE, scenes.SIZE, 0))
    step, error = (
        (np.float32(one) - film(smooth))[180:340].mean(axis=0)
        for one in (cradled, cq.analysis.suppress_cradle(cradled))
    )
    assert np.abs(np.diff(error)).max() < 0.1 * step.max()


def test_a_tinted_plate_has_a_cradle_but_stripes_in_a_photograph_are_none():
    bars = 0.3 * cradle(WHOLE, scenes.SIZE)[..., None]
    assert len(cq.analysis.suppress_cradle((painting()[..., None] + bars) * [0.7, 0.85, 1]).members) == 7
    assert cq.analysis.suppress_cradle(0.6 * scenes.visible() + bars).members == ()


def test_a_stretcher_is_found_by_its_inner_edges():
    bars = np.ones(scenes.SIZE, np.float32)
    bars[60:-60, 60:-60] = 0
    stretched = film(painting() + 0.25 * cv2.GaussianBlur(bars, (0, 0), 1))
    result = cq.analysis.suppress_cradle(stretched)
    assert len(result.members) == 4
    assert share_left(result, stretched, film(painting())) < 0.3


def test_a_roughly_drawn_member_is_the_only_one_removed():
    cradled = film(painting() + 0.35 * cradle(WHOLE, scenes.SIZE, 0))
    result = np.asarray(cq.analysis.suppress_cradle(cradled, [[(0, 294), (0, 344), (519, 352), (519, 288)]]))
    assert np.abs(np.float32(result) - cradled)[:, :260].max() <= 1
    assert np.median(np.abs(np.float32(result) - film(painting()))[180:340, 280:360]) < 0.03 * 65535


@pytest.mark.parametrize(
    "member", [[(0, 0), (5, 5)], [(0, 0), (9, 9), (0, 9), (9, 0)], [(0, np.nan)] * 4, [(1, 1)] * 4]
)
def test_a_member_that_is_no_bar_is_refused(member):
    with pytest.raises(cq.CraquelureError, match="Member 1"):
        cq.analysis.suppress_cradle(painting(), [member])
