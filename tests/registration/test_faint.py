"""Pairs that only one part of the search finds."""

import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.features.symmetry import apply_symmetry
from napari_craquelure.registration.pose import search
from tests.scenes import cracks, errors, paint_layer, visible, xray


@pytest.mark.parametrize("symmetry", [0, 5])
def test_a_film_too_noisy_for_keypoints_is_found_as_a_whole(symmetry):
    size = 300, 380
    noisy = xray(1, size) + np.random.default_rng(0).normal(0, 0.55, size)
    result = cq.register(visible(1, size), apply_symmetry(symmetry, noisy))
    points = np.array([[80, 80], [80, 220], [220, 150]])
    wanted = apply_symmetry(symmetry, np.indices(size))[:, *points.T].T
    assert result.moving_to_reference(points) == pytest.approx(wanted, abs=1.5)


def test_faint_cracks_are_confirmed_by_a_closer_look():
    size = 700, 900
    pair = (paint_layer(seed, size)[..., 0] + sign * 0.055 * cracks(1, size) for seed, sign in ((1, -1), (2, 1)))
    assert errors(cq.Registrar(next(pair)).register(next(pair), thorough=False), np.eye(3)).max() < 0.5


def test_detail_that_vanishes_from_a_small_view_is_found_close_up(monkeypatch):
    monkeypatch.setattr(search, "detail_rounds", lambda *_: [])  # the search for details only costs time here
    size = 1600, 2000
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=size).astype(np.float32), (0, 0), 1)
    grain -= cv2.GaussianBlur(grain, (0, 0), 1.5)
    pair = (
        cv2.resize(paint_layer(seed)[..., 0], size[::-1], interpolation=cv2.INTER_CUBIC) + 0.15 * grain
        for seed in (0, 6)
    )
    assert errors(cq.register(*pair), np.eye(3)).max() < 0.5


def test_a_refused_film_is_tried_again_without_its_cradle(monkeypatch):
    film = xray()
    monkeypatch.setattr("napari_craquelure.registration.automatic.without_cradle", lambda _: cq.Image((film,)))
    monkeypatch.setattr(search, "detail_rounds", lambda *_: [])
    assert errors(cq.register(visible(), xray(6)), np.eye(3)).max() < 0.5


def test_two_paintings_that_share_only_a_label_are_refused():
    reference, other = visible(), visible(6).copy()
    other[200:271, 200:342] = reference[200:271, 200:342]
    with pytest.raises(cq.RegistrationError, match="no cracks or brushwork in common"):
        cq.Registrar(reference).register(other, thorough=False)
