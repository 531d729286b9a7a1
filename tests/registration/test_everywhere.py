"""Right at every point: pieces, bulges and scan lines, and a bound that holds."""

import cv2
import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import napari_craquelure as cq
from benchmarks.accuracy import Case, measure
from benchmarks.distortions import DISTORTIONS, distorted
from napari_craquelure.geometry.fit import Trend
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refine import joins
from napari_craquelure.registration.refine.blocks import Level
from tests import scenes
from tests.scenes import bytes_of, errors, kinds, visible, xray

SIZE = 800, 1000


def views():
    return bytes_of(visible(2, SIZE))[..., 0].copy(), bytes_of(xray(2, SIZE))


def case():
    points = Box.of(SIZE).lattice(17).reshape(-1, 2)
    return Case("generated", *views(), cq.Matches.between(points, points))


def stepped(column, offset):
    return lambda points: np.multiply(offset, points[..., 1:] > column)


@pytest.mark.parametrize("kind", DISTORTIONS)
def test_each_distortion_is_followed_with_a_tight_bound_that_holds(kind):
    outcome = measure(case(), kind, np.random.default_rng(0))
    assert outcome.close > 0.98
    assert outcome.within_bound > 0.93
    assert outcome.median_bound < 1
    assert outcome.good


@example("scan_lines", 850, 0.005, 0.48)  # uneven lines that cross nothing but the bare part
@example("scan_lines", 7277, 0.004, 0.406)  # and that could pass for five joins
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@given(st.sampled_from(list(DISTORTIONS)), st.integers(1, 10_000), st.floats(0, 0.12), st.floats(0, 0.5))
def test_the_bound_holds_with_noise_and_a_bare_part(kind, seed, noise, bare):
    rng, whole = np.random.default_rng(seed), case()
    moving = whole.moving / np.float32(255)
    moving[: int(bare * SIZE[0])] = 0.5
    moving += rng.normal(0, noise, SIZE).astype(np.float32)
    outcome = measure(Case("faint", whole.reference, bytes_of(moving), whole.truth), kind, rng)
    assert not outcome.misleading


def test_a_flat_panel_stays_one_homography():
    transform = scenes.pair()[3].transform
    assert (transform.spline, transform.joins, transform.scan_lines) == (None, (), None)


@pytest.mark.parametrize("across", [12, -12], ids=["gap", "overlap"])
def test_the_warp_is_sharp_at_a_join_and_a_gap_has_no_data(across):
    reference, film = views()
    moving = distorted(film, stepped(830.5, (20, across)))
    result = cq.register(reference, moving)
    assert result.joins[0, :, 1] == pytest.approx(830.5, abs=2)
    warped = cq.warp(moving, result)
    has_data = np.asarray(warped.has_data)[40:-40, :980]
    assert (~has_data).sum(axis=1).mean() == pytest.approx(max(0, across), abs=2)
    wrong = (np.abs(np.asarray(warped, int) - film)[40:-40, :980] > 20) & has_data
    assert wrong.sum(axis=1).mean() < 1.5  # columns
    assert (result.error_bound([[400, 800], [400, 900]]) < 1).all()


def test_a_join_that_runs_through_bare_paint_has_a_wide_band():
    reference, film = views()
    moving = distorted(film, stepped(520, (9, 0)))
    moving[:, 470:530] = 120
    result = cq.register(reference, moving)
    assert (result.error_bound([[400, 485], [400, 515]]) > 8).all()
    assert (result.error_bound([[400, 400], [400, 600]]) < 1).all()


def test_each_piece_has_a_bend_of_its_own():
    def shift(points):
        return (5 + 4 * np.sin(points[..., :1] / 90)) * (points[..., 1:] > 500)

    reference, film = views()
    result = cq.register(reference, distorted(film, shift))
    beside = np.array([[row, column] for row in range(50, 750, 20) for column in (485, 515)], float)
    assert result.transform.misses(cq.Matches.between(beside + shift(beside), beside)).mean() < 0.4


def test_a_plank_too_far_out_to_be_found_is_not_called_good():
    reference, film = views()
    result = cq.register(reference, distorted(film, stepped(850, (130, 0))))
    (doubt,) = result.quality.doubts
    assert (doubt.kind, "right" in doubt.message) == ("silent", True)
    assert doubt.place.left == pytest.approx(850, abs=40)


def test_a_bare_half_of_a_sagging_canvas_is_unverified():
    def sag(points):
        return 6 * np.sin(points[..., ::-1] / 130)

    reference, film = views()
    moving = distorted(film, sag)
    moving[:, 500:] = 120
    result = cq.register(reference, moving)
    assert kinds(result) == ["unverified"]
    points = Box.of(SIZE).grown(-20).lattice(30).reshape(-1, 2)
    truth = cq.Matches.between(points + sag(points), points)
    assert np.mean(result.transform.misses(truth) < result.error_bound(truth.reference)) > 0.93


def test_a_drawn_join_is_used_where_too_little_matches_to_find_it():
    reference, film = views()
    moving = distorted(film, stepped(500, (2, 0)))
    moving[:, 440:560] = 120
    beside = [[400, 470], [400, 530]]
    result = cq.register(reference, moving, joins=[[[0, 500], [400, 501], [799, 500]]])
    assert len(result.joins) == 1
    assert result.moving_to_reference(beside) == pytest.approx(np.array([[400, 470], [402, 530]]), abs=0.2)


@pytest.mark.parametrize(
    ("drawing", "cause"),
    [({"joins": [[[5, 5], [5, 5]]]}, "two different"), ({"within": [[0, 0], [9, 9]]}, "three points")],
)
def test_useless_drawings_are_refused(drawing, cause):
    with pytest.raises(cq.RegistrationError, match=cause):
        cq.register(*scenes.pair()[:2], **drawing)


def test_a_pin_is_obeyed_and_the_rest_stays():
    result = scenes.pair()[3]
    spots = np.array([[200.0, 300], [230, 330]])
    first = cq.Matches.between(spots[:1], result.reference_to_moving(spots[:1]) + np.array([6, -3]))
    pinned = cq.pin(cq.pin(result, first), cq.Matches.between(spots[1:], result.reference_to_moving(spots[1:]) + 2))
    assert pinned.transform.misses(pinned.pins) == pytest.approx([0, 0], abs=0.01)
    points = result.reference.box.lattice(10).reshape(-1, 2)
    far = points[np.linalg.norm(points - spots.mean(axis=0), axis=1) > 125]
    assert np.array_equal(pinned.reference_to_moving(far), result.reference_to_moving(far))
    assert pinned.error_bound(spots) == pytest.approx(1.5, abs=0.5)
    with pytest.raises(cq.RegistrationError, match="pull different ways"):
        cq.pin(pinned, cq.Matches.between(spots[:1] + 1, first.moving - 20))


def on_a_wall(view, seed, outline):
    wall = cv2.GaussianBlur(np.random.default_rng(seed).normal(128, 50, SIZE).astype(np.float32), (0, 0), 1)
    return np.where(outline, view, wall).astype(np.uint8)


def test_the_wall_behind_an_oval_is_not_judged():
    oval = np.linalg.norm((np.moveaxis(np.indices(SIZE), 0, -1) - Box.of(SIZE).centre) / SIZE, axis=2) < 0.47
    result = cq.register(*(on_a_wall(view, seed, oval) for seed, view in enumerate(views())))
    assert result.quality.verdict == "good"
    assert "not judged" in str(result.quality)
    assert np.isnan(cq.quality_maps(result).bound[:10, :10]).all()


def test_a_scale_bar_that_was_moved_is_not_judged():
    pair = views()
    for view, left in zip(pair, (300, 318), strict=True):
        view[:130] = 250
        view[35:95, left : left + 330] = scenes.bytes_of(visible(7))[:60, :330, 0]
    result = cq.register(*pair)
    assert result.quality.verdict == "good"
    assert np.isnan(cq.quality_maps(result).bound[:22]).all()
    assert errors(result, np.eye(3))[-100:].max() < 0.5


def test_what_was_tried_is_logged(caplog):
    with caplog.at_level("DEBUG", "napari_craquelure"):
        cq.register(*scenes.pair()[:2])
    assert "has a support of" in caplog.text
    assert "sure matches" in caplog.text


def test_a_pose_that_fits_one_patch_gives_way_to_one_that_fits_the_rest():
    reference, film = views()
    moving = bytes_of(0.5 * scenes.paint_layer(3, SIZE)[..., 0] + 0.1 * scenes.cracks(2, SIZE))
    moving[170:630, 220:780] = film[::-1, ::-1][170:630, 220:780]
    result = cq.register(reference, moving)
    assert result.moving_to_reference([[700, 900]])[0] == pytest.approx([700, 900], abs=1)
    assert "rival" in kinds(result)


def test_watermarks_on_dark_paint_do_not_become_a_piece():
    pair = views()
    for view, offset in zip(pair, (0, 17), strict=True):
        view[560:] = 30
        for top in range(600, 800, 60):
            for left in range(10, 950, 120):
                cv2.putText(view, "MUSEO", (left, top + offset), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 90, 2)
    result = cq.register(*pair)
    assert (len(result.joins), errors(result, np.eye(3)).max() < 2) == (0, True)


def test_beyond_the_last_match_of_a_stepped_painting_there_may_be_another_step():
    reference, film = views()
    moving = distorted(film, stepped(400, (9, 0)))
    moving[:, 900:] = 120
    assert cq.register(reference, moving).error_bound([[400, 970]]) > 8


def test_windows_are_added_where_the_fit_is_in_doubt():
    def bulge(points):
        return 7 * np.exp(-np.square((points - 400) / 45).sum(axis=-1, keepdims=True) / 2) * np.ones(2)

    reference, film = views()
    points = cq.register(reference, distorted(film, bulge)).matches.reference
    on_it, off_it = (np.sum(np.abs(points - centre).max(axis=1) < 90) for centre in ([400, 400], [400, 800]))
    assert on_it > 1.3 * off_it


def test_a_strip_that_only_the_finest_grain_shows_is_found_by_a_wide_search_and_its_neighbours():
    def noise(seed, blur):
        return cv2.GaussianBlur(np.random.default_rng(seed).normal(size=SIZE).astype(np.float32), (0, 0), blur)

    reference, film = views()
    for view, seed in ((reference, 3), (film, 2)):
        view[:, 780:] = bytes_of(0.5 + 0.25 * (noise(0, 0.6) - noise(0, 1)) + 0.15 * noise(seed, 1.2))[:, 780:]
    result = cq.register(reference, distorted(film, stepped(800, (-28, 0))))
    assert result.moving_to_reference([[400, 930]])[0] == pytest.approx([372, 930], abs=0.5)


def test_a_join_that_a_smooth_bend_explains_is_dropped(monkeypatch):
    lines = iter([np.array([0, 1.0, -500])])
    monkeypatch.setattr(joins, "_best_line", lambda *_: next(lines, None))
    points = Box.of(SIZE).lattice(30).reshape(-1, 2)
    trend, level = Trend(np.eye(3), "spline", Box.of(SIZE), ()), Level(1, 30, 30)
    bent = cq.Matches.between(points, points + 4 * np.sin(points / 150), 0.2)
    assert joins.find_joins(bent, trend, level, 12) == ()
