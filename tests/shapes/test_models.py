from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.stats import special_ortho_group

import napari_craquelure as cq
from benchmarks.subjects import lattice, solid, vase
from napari_craquelure.shapes import ShapeModel
from napari_craquelure.shapes.distribution import ShapeDistribution, procrustes_align

PIXELS, _, TRUTH = vase("bell krater", np.random.default_rng(50))


@pytest.fixture(scope="module")
def model(vases):
    return cq.shapes.learn_from_table(vases / "landmarks.csv")


@pytest.fixture(scope="module")
def web_model():
    return ShapeModel.train(*zip(*(lattice(np.random.default_rng(seed)) for seed in range(9)), strict=True))


def noise(size, blur):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=size), blur).astype(np.float32)


def error(landmarks, truth=TRUTH):
    return np.linalg.norm(landmarks - truth, axis=1).mean()


@given(st.integers(0, 999), st.sampled_from([2, 3]))
def test_a_similarity_is_undone_exactly(seed, dimensions):
    rng = np.random.default_rng(seed)
    shape = rng.normal(size=(7, dimensions))
    moved = shape @ special_ortho_group.rvs(dimensions, random_state=rng) * rng.uniform(0.1, 9) + rng.normal(
        size=dimensions
    )
    assert np.allclose(procrustes_align(moved, shape), shape)


@given(st.integers(0, 999), st.sampled_from([2, 3]))
def test_the_posterior_is_that_of_textbook_regression(seed, dimensions):
    rng = np.random.default_rng(seed)
    prior, point = (
        ShapeDistribution(rng.normal(size=(4, dimensions)), rng.normal(size=(5, 4, dimensions))),
        rng.normal(size=dimensions),
    )
    kernel = prior.modes.reshape(5, -1).T @ prior.modes.reshape(5, -1)
    gain = kernel[:, :dimensions] @ np.linalg.inv(kernel[:dimensions, :dimensions] + 0.25 * np.eye(dimensions))
    posterior = prior.conditioned(np.array([0]), point[None], 0.5)
    assert np.allclose(posterior.mean.ravel(), prior.mean.ravel() + gain @ (point - prior.mean[0]))
    assert np.allclose(
        posterior.modes.reshape(5, -1).T @ posterior.modes.reshape(5, -1), kernel - gain @ kernel[:dimensions]
    )


def test_a_contour_is_fitted_in_a_photograph_at_any_size_and_in_an_xray(model):
    start = model.instance(PIXELS) + np.array([20, -18])
    fit = model.fit(PIXELS, start)
    assert fit.sure
    assert error(fit.landmarks) < 2.5 < 15 < error(start)
    assert error(model.fit(PIXELS.repeat(8, 0).repeat(8, 1), 8 * start).landmarks / 8) < 2.5
    assert error(model.fit(255 - PIXELS[..., 2], start).landmarks) < 4


def test_a_fit_to_nothing_says_so(model):
    assert not model.fit(np.full_like(PIXELS, 128) + np.array([9, 0, 0], np.uint8)).sure
    assert "chance" in model.fit(noise((400, 400), 4)).doubt
    assert not model.fit(vase("lekythos", np.random.default_rng(0))[0]).sure


def test_junctions_are_points_with_uncertainties_that_hold(model, web_model):
    assert (len(model.cells), len(web_model.cells)) == (39, 0)
    misses, radii = [], []
    for pixels, truth in map(lattice, map(np.random.default_rng, range(20, 25))):
        fit = web_model.fit(pixels)
        assert fit.sure
        misses += list(np.linalg.norm(fit.landmarks - truth, axis=1))
        radii += list(fit.uncertainty)
    assert np.mean(misses) < 0.6
    assert np.mean(np.less(misses, radii)) >= 0.9
    assert np.median(radii) < 2
    assert error(web_model.fit(255 - pixels).landmarks, truth) < 1


def test_a_hidden_junction_is_poor_and_uncertain(web_model):
    pixels, truth = lattice(np.random.default_rng(20))
    row, column = truth[6].astype(int)
    pixels[row - 30 : row + 30, column - 30 : column + 30] = 200
    fit = web_model.fit(pixels)
    assert (fit.sure, fit.poor.tolist()) == (False, [6])
    assert fit.uncertainty[6] > max(np.linalg.norm(fit.landmarks[6] - truth[6]), 3 * np.median(fit.uncertainty))
    assert "chance" in web_model.fit(noise(pixels.shape, 2)).doubt


def test_a_landmark_on_a_straight_edge_is_less_certain_than_a_corner(model):
    radii = model.fit(PIXELS).uncertainty
    assert radii[[0, 19, 20, 39]].mean() < radii[[6, 7, 32, 33]].mean()


def test_a_shape_that_no_example_comes_near_is_doubted(web_model):
    pixels, truth = lattice(np.random.default_rng(20))
    strict = replace(web_model, calibration=replace(web_model.calibration, most_mahalanobis=1))
    assert "far from any" in strict.fit(pixels).doubt
    assert strict.fit(pixels, clicks={0: truth[0]}).sure


def test_clicks_place_the_shape_and_narrow_the_candidates(model):
    wide, clicks = (
        np.pad(PIXELS, [(0, 0), (900, 0), (0, 0)], mode="edge"),
        {n: TRUTH[n] + [0, 900] for n in (0, 19, 39)},
    )
    assert error(model.posterior(wide, clicks) - [0, 900]) < 8
    assert error(model.fit(wide, clicks=clicks).landmarks - [0, 900]) < 2.5
    free, _ = model.candidates(PIXELS, 11, start=TRUTH)
    points, distances = model.candidates(PIXELS, 11, {10: TRUTH[10], 12: TRUTH[12]}, TRUTH)
    assert points.std(axis=0).sum() < 0.6 * free.std(axis=0).sum()
    assert np.linalg.norm(points[distances.argmin()] - TRUTH[11]) < 4


def test_an_outline_may_have_separate_points_beside_it():
    pixels, truth = zip(*(lattice(np.random.default_rng(seed)) for seed in range(4)), strict=True)
    model = ShapeModel.train(pixels[:3], truth[:3], [(0, 7), (7, 2), (2, 5)])
    fit = model.fit(pixels[3])
    assert error(fit.landmarks, truth[3]) < 0.5 * error(model.instance(pixels[3]), truth[3])


def test_identical_examples_leave_nothing_singular():
    model = ShapeModel.train([PIXELS] * 3, [TRUTH] * 3)
    assert len(model.shapes.modes) == 0
    assert error(model.fit(PIXELS, TRUTH + 6).landmarks) < 1.5


@pytest.mark.parametrize(
    ("landmarks", "cause"),
    [
        ([TRUTH] * 2, "at least 3"),
        ([TRUTH, TRUTH, TRUTH[1:]], "Example 3 has 39 landmarks"),
        ([TRUTH, 0 * TRUTH, TRUTH], "one spot"),
        ([TRUTH, TRUTH * np.nan, TRUTH], "missing"),
        ([TRUTH + 900] * 3, "outside"),
    ],
)
def test_bad_examples_are_refused(landmarks, cause):
    with pytest.raises(cq.CraquelureError, match=cause):
        ShapeModel.train([PIXELS] * len(landmarks), landmarks)


def test_meshes_are_learnt_from_files_and_fitted_in_thick_slices(tmp_path):
    rows = ["File;Mesh"]
    for seed in range(13):
        voxels, vertices, faces = solid(np.random.default_rng(seed))
        scan = SimpleITK.GetImageFromArray(voxels[::2])
        scan.SetSpacing((0.5, 0.5, 1.0))
        scan.SetOrigin((10, -20, 5))
        SimpleITK.WriteImage(scan, tmp_path / f"{seed}.nrrd")
        volume, vertices = cq.read_volume(tmp_path / f"{seed}.nrrd"), vertices / [2, 1, 1]
        cq.write_mesh(mesh := tmp_path / f"{seed}.{('ply', 'obj', 'off')[seed % 3]}", vertices, faces, volume)
        rows.append(f"{seed}.nrrd;{mesh.name}")
    assert np.allclose(volume.to_scanner @ [1, 2, 4, 1], [*scan.TransformIndexToPhysicalPoint((4, 2, 1)), 1])
    (tmp_path / "examples.csv").write_text("\n".join(rows[:-1]))
    model = cq.shapes.learn_from_table(tmp_path / "examples.csv")
    assert error(model.fit(volume).landmarks, vertices) < 0.7 < error(model.instance(volume), vertices)


def test_saved_models_fit_as_before(model, web_model, tmp_path):
    for learnt, pixels in ((model, PIXELS), (web_model, lattice(np.random.default_rng(20))[0])):
        learnt.save(tmp_path / "model.safetensors")
        fits = [one.fit(pixels) for one in (learnt, ShapeModel.load(tmp_path / "model.safetensors"))]
        assert np.allclose(fits[0].landmarks, fits[1].landmarks)
        assert np.allclose(fits[0].uncertainty, fits[1].uncertainty)


def test_a_model_of_version_1_fits_is_judged_and_can_be_saved_again(tmp_path):
    old = ShapeModel.load(Path(__file__).with_name("model_version_1.safetensors"))
    fit = old.fit(PIXELS[..., 2])
    assert fit.sure
    assert error(fit.landmarks, TRUTH[1::4]) < min(5, np.median(fit.uncertainty))
    assert not old.fit(noise((400, 400), 4)).sure
    old.save(tmp_path / "model.safetensors")
    assert np.allclose(ShapeModel.load(tmp_path / "model.safetensors").fit(PIXELS[..., 2]).landmarks, fit.landmarks)
    with pytest.raises(cq.FileError, match="not a shape classifier"):
        cq.shapes.ShapeClassifier.load(tmp_path / "model.safetensors")
