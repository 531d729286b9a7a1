"""What paintings and studios do to mislead a registration."""

import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from tests import scenes
from tests.scenes import SIZE, cracks, errors, kinds, paint_layer, shot, visible, xray

LARGER = 1000, 1200


def cracked(view, seed=0, size=SIZE):
    return view * (1 - 0.6 * cracks(seed, size))


def watermarked(view, period=110):
    stamp = np.zeros(view.shape[:2], np.uint8)
    for top in range(40, len(stamp), period):
        for left in range(10, stamp.shape[1], period):
            cv2.putText(stamp, "MUSEO", (left, top), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2)
    return np.where(stamp.reshape(stamp.shape + (1,) * (view.ndim - 2)) > 127, 255, view).astype(np.uint8)


def test_a_hand_painted_away_from_its_underdrawing_stays_there():
    paint = paint_layer(3, LARGER)[..., 0]
    drawn = paint.copy()
    drawn[350:650, 450:750] = paint[350:650, 435:735]
    result = cq.register(cracked(paint, 3, LARGER), cracked(drawn, 3, LARGER))
    assert errors(result, np.eye(3)).max() < 1
    assert result.moving_to_reference([[500, 600]])[0] == pytest.approx([500, 600], abs=0.5)


def test_faint_cracks_that_stayed_outrank_bold_paint_that_moved_a_little():
    size = 1600, 2000
    paint, sound = paint_layer(2, size)[..., 0], 1 - 0.17 * cracks(2, size)
    drawn = paint.copy()
    drawn[500:1000, 700:1200] = paint[500:1000, 695:1195]
    assert errors(cq.register(paint * sound, drawn * sound), np.eye(3)).max() < 1


def test_a_moved_hand_with_no_cracks_is_not_followed_but_pointed_out():
    paint = paint_layer(3, LARGER)[..., 0]
    drawn = paint.copy()
    drawn[400:620, 480:700] = paint[400:620, 465:685]
    result = cq.register(paint, drawn)
    assert result.moving_to_reference([[510, 590]])[0] == pytest.approx([510, 590], abs=1)
    (doubt,) = result.quality.doubts
    assert (doubt.kind, doubt.place.contains(np.array([510, 590]))) == ("contradicted", True)
    assert result.error_bound([[510, 590]]) > 15


def test_the_painting_wins_over_a_colour_target_that_was_moved():
    reference, (moving, truth) = scenes.bytes_of(visible()), shot(xray(), degrees=2)
    target = scenes.bytes_of(visible(7)[:110, :300])
    reference[-110:, :300], moving[-120:-10, 250:550] = target, target[..., 0]
    assert errors(cq.register(reference, moving), truth).max() < 1


def test_the_painting_wins_over_a_larger_wall_behind_it():
    reference, moving = paint_layer(8, (800, 900))[..., 1].copy(), paint_layer(8, (800, 900))[..., 1].copy()
    reference[140:660, 130:770], moving[160:680, 100:740] = visible()[..., 0], xray()
    result = cq.register(reference, moving)
    assert result.moving_to_reference([[200, 150], [640, 700]]) == pytest.approx(
        np.array([[180, 180], [620, 730]]), abs=1
    )


def test_the_painting_wins_over_a_watermark_on_both():
    moving, truth = shot(xray(), degrees=2, shift=25)
    result = cq.register(watermarked(scenes.bytes_of(visible())), watermarked(moving))
    assert errors(result, truth).max() < 1


@pytest.mark.parametrize(("period", "shift"), [(7, 7), (8, 11.6), (9, 9), (60, 60)])
def test_a_weave_or_a_cradle_does_not_lock_one_period_off(period, shift):
    rows, columns = np.indices(SIZE) * 2 * np.pi / period
    grid = (0.12 * (np.sign(np.sin(rows)) + np.sign(np.sin(columns)))).astype(np.float32)
    moving, truth = shot(xray() + grid, shift=shift)
    assert errors(cq.register(visible()[..., 0] + 0.3 * grid, moving), truth).max() < 1


@pytest.mark.parametrize("same_strokes", [True, False])
def test_a_workshop_copy_is_aligned_by_composition_and_flagged(same_strokes):
    design = paint_layer(4, LARGER, 40)[..., 0]
    versions = (
        [design, design]
        if same_strokes
        else [cv2.GaussianBlur(design, (0, 0), 2) + 0.3 * paint_layer(seed, LARGER)[..., 0] for seed in (2, 3)]
    )
    result = cq.register(cracked(versions[0], 3, LARGER), cracked(versions[1], 4, LARGER))
    assert errors(result, np.eye(3)).mean() < 2
    assert "copy" in kinds(result)


def test_a_freehand_copy_whose_outlines_wander_is_named_as_one():
    design = cv2.GaussianBlur(paint_layer(4, SIZE, 30)[..., 0], (0, 0), 2.5)
    wandering = scenes.bent(design, lambda points: 3 * np.sin(points[..., ::-1] / 23) * np.cos(points / 31))
    original, copy = (view + 0.25 * paint_layer(seed, SIZE, 5)[..., 0] for view, seed in ((design, 2), (wandering, 3)))
    assert kinds(cq.register(original, copy))[0] == "copy"


def test_with_evidence_in_one_corner_the_rest_is_unverified():
    moving = xray(5)
    moving[:200, :240] = xray()[:200, :240]
    result = cq.register(visible(), moving)
    assert result.moving_to_reference([[100, 100]])[0] == pytest.approx([100, 100], abs=0.3)
    assert "silent" in kinds(result)
    assert result.error_bound([[100, 100]]) < 1 < 10 < result.error_bound([[400, 500]])
    coverage = cq.quality_maps(result).coverage
    assert (coverage[10:50, 10:60] == 1).all()
    assert np.nanmean(coverage[100:, 110:]) == 0


def half_upside_down(split):
    moving = xray()
    moving[:, split:] = moving[::-1, split:][:, ::-1]
    return moving


def test_a_motif_that_also_fits_mirrored_is_no_rival():
    def with_an_arch(view):
        view = view.copy()
        view[70:450, 320:520] = view[70:450, 120:320][:, ::-1]
        return view

    assert cq.register(with_an_arch(visible()), with_an_arch(xray())).quality.verdict == "good"


def test_a_mask_or_an_outline_hides_a_rival():
    moving, mask = half_upside_down(200), np.zeros((52, 64), bool)
    mask[:, 20:] = True
    assert cq.register(visible(), moving).moving_to_reference([[99, 99]])[0] != pytest.approx([99, 99], abs=50)
    for keep in ({"moving_mask": mask}, {"within": [[0, 0], [0, 200], [520, 200], [520, 0]]}):
        result = cq.register(visible(), moving, **keep)
        assert result.moving_to_reference([[99, 99]])[0] == pytest.approx([99, 99], abs=0.3)
        assert result.quality.verdict == "good"
        assert np.isnan(cq.quality_maps(result).bound[:, 80:]).all()


def test_two_equally_good_alignments_mean_check_and_a_bound_that_reaches_the_other():
    result = cq.register(visible(), half_upside_down(320))
    assert "rival" in kinds(result)
    left, right = np.array([[100.0, 100]]), np.array([[100.0, 540]])
    misses = [result.moving_to_reference(left) - left, result.moving_to_reference([[419, 419]]) - right]
    assert (np.linalg.norm(misses, axis=2)[:, 0] < result.error_bound(np.vstack([left, right]))).all()


@pytest.mark.parametrize("stamp", [lambda pixels: pixels, watermarked], ids=["plain", "watermarked"])
def test_unrelated_images_are_refused(stamp):
    with pytest.raises(cq.RegistrationError, match="in common"):
        cq.register(stamp(scenes.bytes_of(visible(1, (300, 380)))), stamp(scenes.bytes_of(xray()[:300, :380])))


@pytest.mark.parametrize(
    ("moving", "cause"), [(np.full(SIZE, 7), "blank"), (np.full(SIZE, np.nan), "blank"), (np.eye(9), "too small")]
)
def test_hopeless_images_are_refused_with_the_cause(moving, cause):
    with pytest.raises(cq.RegistrationError, match=cause):
        cq.register(visible(), moving)


def test_an_image_is_not_registered_to_itself(pair_files):
    for same in (pair_files[0], visible()):
        with pytest.raises(cq.RegistrationError, match="same image"):
            cq.register(same, same)


def test_watermarks_on_a_bare_background_do_not_pull_the_spline():
    size = 1600, 2000
    views = [scenes.bytes_of(view) for view in (visible(2, size)[..., 0], xray(2, size))]
    for view, offset in zip(views, (0, 22), strict=True):
        view[1000:, 1300:] = 20
        for top, left in ((1200, 1500), (1450, 1500), (1450, 1800)):
            cv2.putText(view, "cda", (left + offset, top), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 90, 3)
    result = cq.register(*views)
    # One letter of the stamp truly fits the next, 2 px away. The 22 px are what must not be followed.
    assert errors(result, np.eye(3)).max() < 3
    assert result.quality.verdict == "good"


def test_a_design_that_fits_either_way_round_is_not_good():
    def symmetric(view):
        return np.concatenate([view[:, :320], view[:, :320][:, ::-1]], axis=1)

    assert "rival" in kinds(cq.register(symmetric(visible()), symmetric(xray())))
