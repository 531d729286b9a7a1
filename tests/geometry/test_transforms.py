import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join, clearance, line_through, piece_of, segment
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.spline import STEEPEST, Spline
from napari_craquelure.geometry.transform import SmoothMap, Transform, affine, project, rotation
from napari_craquelure.imaging.tiles import Box

BOX = Box(0, 0, 900, 1200)
seeds = st.integers(0, 10_000)


def homography(rng):
    matrix = affine(
        rotation(rng.uniform(0, 360)) * rng.uniform(0.1, 10) @ np.diag([1, rng.choice([-1, 1])]), rng.normal(0, 500, 2)
    )
    return matrix @ [[1, 0, 0], [0, 1, 0], [*rng.normal(0, 3e-5, 2), 1]]


def scattered(rng, count=400):
    return rng.random((count, 2)) * BOX.shape


@given(seeds)
def test_the_steepest_allowed_spline_is_undone_exactly(seed):
    rng, grid = np.random.default_rng(seed), Spline.flat(BOX, 8)
    rough = grid.with_coefficients(rng.normal(size=grid.coefficients.size))
    transform = Transform(homography(rng), grid.with_coefficients(rough.coefficients * STEEPEST / rough.slope))
    points = scattered(rng) * 1.2 - 100
    assert np.abs(transform.moving_to_reference(transform.reference_to_moving(points)) - points).max() < 0.001


@given(seeds)
def test_a_flat_panel_stays_a_homography_despite_noise_and_wrong_matches(seed):
    rng = np.random.default_rng(seed)
    matrix, points = homography(rng), scattered(rng)
    seen = points + rng.normal(0, 0.3, points.shape)
    seen[:30] += rng.normal(0, 20, (30, 2))
    fit = fit_transform(Matches.between(seen, project(matrix, points), 0.3), "spline", BOX)
    assert fit.transform.spline is None
    assert fit.transform.misses(Matches.between(points, project(matrix, points))).max() < 0.3


def test_a_sag_is_followed_and_the_left_out_error_is_the_noise():
    rng = np.random.default_rng(0)
    points = scattered(rng, 800)
    moved = points + 6 * np.sin(points[:, ::-1] / 200)
    fit = fit_transform(Matches.between(points + rng.normal(0, 0.3, points.shape), moved, 0.3), "spline", BOX, 12)
    assert fit.transform.misses(Matches.between(points, moved)).mean() < 0.2
    assert np.median(fit.distances) == pytest.approx(0.3 * 1.18, rel=0.2)


@given(seeds)
def test_matches_that_demand_a_fold_do_not_get_one(seed):
    points = scattered(np.random.default_rng(seed))
    transform = fit_transform(
        Matches.between(points, points + 200 * np.sin(points / 100), 0.3), "spline", BOX, 12
    ).transform
    areas = np.linalg.det(transform.axes(BOX.lattice(15)))
    assert np.ptp(np.sign(areas)) == 0


@pytest.mark.parametrize("model", ["similarity", "affine"])
def test_simple_models_keep_their_form(model):
    rng = np.random.default_rng(1)
    points = scattered(rng)
    matrix = fit_transform(
        Matches.between(points, project(homography(rng), points @ [[1, 0.02], [0, 1]])), model, BOX
    ).transform.matrix
    assert matrix[2] == pytest.approx([0, 0, 1])
    assert np.isclose(*np.linalg.svd(matrix[:2, :2], compute_uv=False)) == (model == "similarity")


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 100))
def test_tiles_cover_a_box_exactly_once(rows, columns, side):
    covered = np.zeros((rows, columns), int)
    for tile in Box.of((rows, columns)).tiles(side):
        covered[tile.slices] += 1
    assert (covered == 1).all()


def stepped(rng, count=4):
    joins = ()
    for _ in range(count):
        joins += (Join(line_through(*scattered(rng, 2)), int(rng.integers(len(joins) + 1))),)
    main, *far = (affine(rotation(rng.normal(0, 0.3)), rng.normal(0, 6, 2)) for _ in range(count + 1))
    return Transform(main, None, joins, tuple(map(SmoothMap, far)))


@given(seeds)
def test_pieces_show_each_point_once_and_leave_gaps_blank(seed):
    rng = np.random.default_rng(seed)
    transform, points = stepped(rng), scattered(rng, 3000)
    seen = transform.seen_at(points)
    is_inside = clearance(transform.joins, np.nan_to_num(seen)) > 0.5
    is_seen = np.isfinite(seen[:, 0])
    assert transform.moving_to_reference(seen[is_seen & is_inside]) == pytest.approx(points[is_seen & is_inside])
    for number, piece in enumerate(transform.pieces):
        assert not (piece_of(transform.joins, piece.forward(points[~is_seen])) == number).any()


@given(seeds)
def test_a_segment_parts_the_two_pieces_of_its_join(seed):
    joins = stepped(np.random.default_rng(seed)).joins
    for index, join in enumerate(joins):
        if (ends := segment(joins, index, BOX)) is not None:
            sides = ends.mean(axis=0) + np.outer([-1e-4, 1e-4], join.line[:2])
            assert piece_of(joins[: index + 1], sides).tolist() == [join.piece, index + 1]
            assert BOX.grown(1).contains(ends).all()


@given(seeds)
def test_scan_lines_are_undone_exactly(seed):
    rng = np.random.default_rng(seed)
    lines = ScanLines(int(rng.integers(2)), np.arange(0.0, 900, 9), rng.uniform(-4, 4, (100, 2)))
    points = scattered(rng)
    assert lines.to_even(lines.to_scan(points)) == pytest.approx(points)


def test_the_posterior_deviation_is_the_true_error_of_a_field_drawn_from_its_prior():
    ratios = []
    for seed in range(6):
        rng, grid = np.random.default_rng(seed), Spline.flat(BOX, 12)
        field = grid.with_coefficients(30 * gaussian_filter(rng.normal(size=grid.coefficients.shape), (2, 2, 0)))
        points, probes = scattered(rng, 150), scattered(rng)
        fit = fit_transform(
            Matches.between(points + rng.normal(0, 1, points.shape), points + field(points)), "spline", BOX, 12
        )
        ratios.append(fit.transform.misses(Matches.between(probes, probes + field(probes))) / fit.deviation(probes))
    assert np.sqrt(np.mean(np.square(ratios))) == pytest.approx(1, abs=0.3)
