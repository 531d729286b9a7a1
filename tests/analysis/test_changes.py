import csv

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_craquelure as cq
from tests import scenes

ROWS, COLUMNS = np.indices(scenes.SIZE)


def before():
    return scenes.bytes_of(scenes.visible())


def retaken(view, seed=0):
    """In another light, through another lens and tone curve."""
    light = 0.75 + 0.15 * np.sin(ROWS / 200 + COLUMNS / 330)
    soft = cv2.GaussianBlur(np.float32(view.clip(0) ** [0.8, 1, 1.25] * light[..., None]), (0, 0), 0.9)
    return scenes.bytes_of(soft + np.random.default_rng(seed).normal(0, 0.006, soft.shape))


def disc(centre, radius):
    return np.hypot(ROWS - centre[0], COLUMNS - centre[1]) <= radius


def with_loss(where, tone=0.92):
    return np.where(where[..., None], tone, scenes.visible())


def test_another_light_and_lens_are_no_change():
    found = cq.analysis.changes(before(), retaken(scenes.visible()))
    assert found.regions == ()
    assert found.summary == "No change was found."
    assert cq.analysis.changes(before(), before()).regions == ()


def test_changes_are_ranked_signed_and_measured(tmp_path):
    view = with_loss(disc((150, 200), 14))
    view[disc((400, 300), 7)] *= 0.4
    found = cq.analysis.changes(cq.Image((before(),), rgb=True).with_scale(0.5), retaken(view))
    loss, stain = found.regions
    assert np.allclose([loss.centre, stain.centre], [(150, 200), (400, 300)], atol=1.5)
    assert loss.change > 0 > stain.change
    assert loss.area_mm2 == pytest.approx(np.pi * 7**2, rel=0.12)
    assert np.sign(np.asarray(found.map)[[150, 400, 20], [200, 300, 20]]).tolist() == [1, -1, 0]
    red, _, blue = np.asarray(found.picture)[[150, 400], [200, 300]].T
    assert (red > blue).tolist() == [True, False]
    found.write_regions(tmp_path / "regions.csv")
    first = next(csv.DictReader((tmp_path / "regions.csv").read_text("utf-8-sig").splitlines()))
    assert [float(first[name]) for name in ("x", "y")] == pytest.approx([200, 150], abs=1.5)


@settings(max_examples=4)
@given(st.integers(495, 505), st.integers(495, 530))
def test_a_change_across_tiles_is_one_region(row, column):
    (region,) = cq.analysis.changes(before(), retaken(with_loss(disc((row, column), 13)))).regions
    assert region.centre == pytest.approx((row, column), abs=1.5)
    assert cv2.contourArea(np.float32(region.outline)) == pytest.approx(region.area_px, rel=0.08)


def test_a_ring_does_not_enclose_the_paint_inside_it():
    ring = disc((260, 320), 120) & ~disc((260, 320), 108)
    region = cq.analysis.changes(before(), retaken(with_loss(ring))).regions[0]
    assert cv2.contourArea(np.float32(region.outline)) == pytest.approx(ring.sum(), rel=0.2)


def test_many_white_fills_are_not_explained_away():
    fills = (ROWS % 130 < 40) & (COLUMNS % 128 < 40)
    found = cq.analysis.changes(scenes.bytes_of(with_loss(fills)), retaken(scenes.visible()))
    assert np.mean(np.asarray(found.map)[fills] < 0) > 0.9


@pytest.mark.parametrize(("strength", "width"), [(3, 4), (3, 20), (0.3, 20), (0.15, 45)])
def test_glare_is_no_change(strength, width):
    glare = strength * np.exp(-((ROWS - 250) ** 2 + (COLUMNS - 300) ** 2) / (2 * width**2))
    after = scenes.bytes_of(retaken(scenes.visible()) / 255 + glare[..., None])
    assert cq.analysis.changes(before(), after).regions == ()


def test_no_data_is_no_change():
    present = COLUMNS + ROWS > 300
    cut = cq.Image((before() * present[..., None],), rgb=True, has_data=cq.Image((present,)))
    found = cq.analysis.changes(cut, retaken(scenes.visible()))
    assert found.regions == ()
    assert "Only 84 %" in found.summary


def test_a_grey_photograph_is_compared_in_grey():
    grey = cv2.cvtColor(before(), cv2.COLOR_RGB2GRAY)
    found = cq.analysis.changes(grey, scenes.bytes_of(with_loss(disc((150, 200), 10))))
    assert [one.centre for one in found.regions] == [pytest.approx((150, 200), abs=1.5)]


def test_the_error_bound_keeps_misalignment_from_being_a_change(monkeypatch):
    def slipped(points):
        return 6 * np.exp(-np.sum((points - [260, 320]) ** 2, axis=-1, keepdims=True) / 30**2) * np.array([0.6, 0.8])

    edged = scenes.visible() * np.where(disc((260, 270), 50), 0.3, 1)[..., None]
    after = scenes.bent(np.float32(edged), slipped)
    after[disc((120, 500), 16)] = 0.92
    pair = scenes.bytes_of(edged), retaken(after)
    result = scenes.known(scenes.SIZE, scenes.SIZE, np.eye(3))
    assert len(cq.analysis.changes(*pair).regions) > 1
    monkeypatch.setattr(cq.Registration, "error_bound", lambda _, points: np.full(np.shape(points)[:-1], 6.0))
    assert [one.centre for one in cq.analysis.changes(*pair, result).regions] == [pytest.approx((120, 500), abs=2)]
    monkeypatch.setattr(cq.Registration, "error_bound", lambda _, points: np.full(np.shape(points)[:-1], 40.0))
    with pytest.raises(cq.CraquelureError, match="too unsure"):
        cq.analysis.changes(*pair, result)


def test_a_registration_of_other_images_is_refused():
    with pytest.raises(cq.CraquelureError, match="not the one"):
        cq.analysis.changes(before()[1:], before()[1:], scenes.pair()[3])
