"""What holds for every processed image."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_craquelure as cq
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.legend import legend_of
from tests import scenes

SIZE = 300, 1100
WHOLE = Box.of(SIZE)


@cache
def xray():
    paint = 0.15 + 0.5 * scenes.visible(0, SIZE).mean(axis=2)
    return cq.Image((film(paint + 0.08 * canvas(WHOLE) + 0.3 * cradle(WHOLE, SIZE)),), "xray").with_scale(0.1)


def photograph():
    return scenes.bytes_of(scenes.visible(0, SIZE))


OPERATIONS = {
    "weave suppressed": cq.analysis.suppress_weave,
    "cradle suppressed": cq.analysis.suppress_cradle,
    "local contrast": cq.analysis.local_contrast,
    "less what the photograph explains": lambda image: cq.analysis.unexplained(image, photograph()),
    "changes since before": lambda image: cq.analysis.changes(photograph(), image).picture,
}


@pytest.mark.parametrize("mark", OPERATIONS)
def test_tiles_join_without_a_seam_and_the_file_says_what_was_done(mark, tmp_path):
    result = OPERATIONS[mark](xray())
    whole = np.float32(load(result.levels[0], WHOLE))
    for box in (Box(37, 401, 170, 777), Box(299, 1090, 300, 1100)):
        assert np.abs(load(result.levels[0], box) - whole[box.slices]).max() <= max(1, 0.002 * whole.max())
    assert np.asarray(result.levels[1]).mean() == pytest.approx(whole.mean(), rel=0.03)
    assert mark in result.name
    cq.write_image(tmp_path / "result.tif", result)
    reread = cq.read_image(tmp_path / "result.tif")
    assert (reread.processing, reread.pixel_size_mm) == ((mark,), pytest.approx(0.1))


@pytest.mark.parametrize("mark", ["weave suppressed", "cradle suppressed", "local contrast"])
def test_units_and_missing_pixels_make_no_difference(mark):
    expected = np.float32(OPERATIONS[mark](xray()))
    pixels = np.float32(xray()) / 1000 - 20
    pixels[:20, :30] = np.nan
    result = np.asarray(OPERATIONS[mark](pixels))
    assert np.array_equal(np.isnan(result), np.isnan(pixels))
    assert np.nanmedian(np.abs((result + 20) * 1000 - expected)) < 300


def test_colour_and_alpha_are_kept():
    grey = np.uint8(np.asarray(xray()) >> 8)
    result = np.asarray(
        cq.analysis.suppress_weave(np.dstack([grey // 2, grey // 2, grey, np.full(SIZE, 200, np.uint8)]))
    )
    assert (result[..., 3] == 200).all()
    assert np.abs(result[..., 2] / 2 - result[..., 0]).mean() < 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.sampled_from([(1, 1), (2, 2500), (33, 35), (70, 131), (140, 67)]),
    st.sampled_from([(), (3,), (4,)]),
    st.sampled_from(["u1", ">u2", "i2", "i8", "f2", "f8"]),
    st.sampled_from([0.0, 0.01, 1.0]),
)
def test_odd_images_are_processed_or_plainly_refused(size, depth, dtype, share_lit):
    rng = np.random.default_rng(0)
    first, second = (
        cq.Image(
            ((200 * rng.random(size + depth) * (rng.random(size + depth) < share_lit)).astype(dtype),), rgb=bool(depth)
        )
        for _ in range(2)
    )
    bar = np.array([(0, 0.3), (1, 0.3), (1, 0.6), (0, 0.6)]) * size
    for operation in (
        lambda: cq.analysis.suppress_weave(first),
        lambda: cq.analysis.suppress_cradle(first),
        lambda: cq.analysis.suppress_cradle(first, [bar]),
        lambda: cq.analysis.local_contrast(first),
        lambda: cq.analysis.unexplained(first, second),
        lambda: cq.analysis.changes(first, second).map,
        lambda: cq.analysis.composite(first, second, first),
    ):
        with suppress(cq.CraquelureError):
            result = np.asarray(operation())
            assert result.shape[:2] == size
            assert np.isfinite(result).all()


def test_cubes_and_labels_are_refused():
    with pytest.raises(cq.CraquelureError, match="5 bands"):
        cq.analysis.suppress_weave(np.zeros((40, 40, 5)))
    with pytest.raises(cq.CraquelureError, match="labels"):
        cq.analysis.local_contrast(replace(xray(), labels=True))


def test_local_contrast_opens_shadows_and_puts_no_rim_on_an_edge():
    texture = np.random.default_rng(0).normal(0, 2, (240, 480))
    pixels = np.uint8(np.where(np.arange(480) < 240, 30, 200) + texture)
    result = np.float32(cq.analysis.local_contrast(pixels))
    assert result[:, :150].std() > 2 * texture.std()
    assert np.abs(np.diff(result.mean(axis=0)[:240])).max() < 0.02 * 170


def test_a_composite_has_each_band_in_its_colour_and_a_legend():
    counts = np.zeros((30, 40, 5), np.uint16)
    for index in range(3):
        counts[10 * index : 10 * index + 10, :, index] = 10 ** (index + 1)
    cube = cq.Image((counts,), "scan", band_names=("Hg", "Cu", "Pb", "Fe", "Ca"))
    picture = cq.analysis.composite(*(cq.analysis.band(cube, name) for name in ("pb", "HG", 1)))
    assert np.asarray(picture)[[25, 5, 15], 0].tolist() == (255 * np.eye(3)).tolist()
    assert [(key.label, key.limits[1]) for key in legend_of(picture)] == [
        ("scan: Pb", 1000),
        ("scan: Hg", 10),
        ("scan: Cu", 100),
    ]
    assert "red: scan: Pb" in picture.caption
    with pytest.raises(cq.CraquelureError, match="Hg, Cu, Pb"):
        cq.analysis.band(cube, "Au")
