import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import torch

import napari_craquelure as cq
from benchmarks.subjects import colour_errors, discoloured, picture, shuffled, turned, varnished
from napari_craquelure.colour import transfer
from napari_craquelure.colour.cielab import from_lab, to_lab
from napari_craquelure.colour.patch_match import nearest_neighbour_field, project_features, vote
from napari_craquelure.registration.quality import Doubt

TRUTH = picture(0, (210, 282))
SOURCE, SCRATCH = discoloured(TRUTH, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("reference", "method"),
    [(turned(TRUTH), "same object"), (shuffled(TRUTH, np.random.default_rng(0)), "related work")],
)
def test_a_discolouring_is_undone_and_a_scratch_survives(reference, method):
    result = transfer(SOURCE, reference)
    errors, quick = colour_errors(result, TRUTH), colour_errors(transfer(SOURCE, reference, "global"), TRUTH)
    assert (result.method, result.shape, result.dtype) == (method, SOURCE.shape, SOURCE.dtype)
    assert errors[~SCRATCH].mean() < 0.5 * quick[~SCRATCH].mean()
    assert errors[SCRATCH].mean() > 0.8 * colour_errors(SOURCE, TRUTH)[SCRATCH].mean()
    assert result.confidence[SCRATCH].mean() < 0.5 * result.confidence[~SCRATCH].mean()


def test_a_related_work_leaves_alone_what_already_agrees():
    source = TRUTH[:120, :160]
    reference = np.rot90(source[:, 20:])
    result = transfer(source, reference, "related work")
    assert np.array_equal(result, source)
    assert "agree already" in result.doubt
    assert colour_errors(result.guidance, source).mean() > 3  # what the matches alone would have asked for
    errors = [colour_errors(one, source).mean() for one in (transfer(varnished(source), reference), varnished(source))]
    assert errors[0] < 0.8 * errors[1]


def test_a_cleaned_detail_recolours_the_whole():
    dirty = varnished(TRUTH)
    result = transfer(dirty, TRUTH[30:150, 40:190], "same object")
    assert colour_errors(result, TRUTH)[160:].mean() < 0.5 * colour_errors(dirty, TRUTH)[160:].mean()


def test_the_registration_gets_the_masks_and_its_verdict_counts(monkeypatch):
    source, mask = TRUTH[:100, :130], np.zeros((100, 130), bool)
    mask[:, :20] = True
    result = cq.register(source, varnished(source))
    doubted = replace(result, quality=replace(result.quality, doubts=(Doubt("copy", "It is other paint."),)))
    given = []

    def registrar(_, mask):
        given.append(mask)
        return SimpleNamespace(register=lambda _, mask, **__: given.append(mask) or doubted)

    monkeypatch.setattr("napari_craquelure.colour.progressive.Registrar", registrar)
    automatic = transfer(source, varnished(source), source_mask=mask, reference_mask=mask[:, ::-1])
    assert np.array_equal(given, [mask, mask[:, ::-1]])
    assert automatic.method == "related work"
    assert "as a copy would" in automatic.doubt
    assert "other paint" in transfer(source, varnished(source), "same object").doubt


def test_the_result_keeps_the_facts_of_its_source():
    source = replace(cq.Image((TRUTH,), "panel", rgb=True).with_scale(0.1), processing=("weave suppressed",))
    result = transfer(source, SOURCE, "global").at_strength(0.5)
    assert (result.pixel_size_mm, result.processing, result.simulated) == (0.1, ("weave suppressed",), True)


def test_the_global_method_gives_the_mean_and_the_spread():
    ours, theirs = (to_lab(np.asarray(one) / 255).reshape(-1, 3) for one in (transfer(SOURCE, TRUTH, "global"), TRUTH))
    assert np.allclose([ours.mean(axis=0), ours.std(axis=0)], [theirs.mean(axis=0), theirs.std(axis=0)], atol=0.004)


def test_sixteen_bits_and_detail_finer_than_the_working_size_are_kept():
    large = 257 * TRUTH.repeat(6, 0).repeat(6, 1).astype(np.uint16) // 2 + 9000
    large[:, 1::2] += 40
    result = transfer(large, large + 3000, "global")
    assert np.median(np.diff(np.asarray(result)[..., 1].astype(int))[:, ::2]) == pytest.approx(40, abs=3)
    assert np.array_equal(result.at_strength(0), large)
    assert np.abs(np.asarray(result.at_strength(0.5)) - (large + 1500.0)).mean() < 100


def test_profiles_count_on_both_sides():
    wide = imagecodecs.cms_profile("adobergb")
    twin = cq.Image(
        (np.rint(65535 * from_lab(to_lab(TRUTH / 255), wide)).astype(np.uint16),), rgb=True, icc_profile=wide
    )
    assert colour_errors(transfer(TRUTH, twin, "global"), TRUTH).mean() < 0.3
    assert colour_errors(transfer(TRUTH, replace(twin, icc_profile=None), "global"), TRUTH).mean() > 2
    back = transfer(twin, TRUTH, "global")
    assert back.icc_profile == wide
    assert np.abs(np.asarray(back) / 257 - np.asarray(twin) / 257).mean() < 0.5


@pytest.mark.parametrize("method", ["global", "related work"])
def test_masks_keep_the_source_and_hide_the_reference(method):
    source, mask = TRUTH[:80, :120], np.zeros((80, 120), bool)
    mask[:, :40] = True
    spoilt = np.where(mask[..., None], np.uint8([255, 0, 255]), source + np.uint8(8))
    result = np.asarray(transfer(source, spoilt, method, source_mask=mask, reference_mask=mask))
    assert np.array_equal(result[mask], source[mask])
    assert colour_errors(result, spoilt)[~mask].mean() < 1.5


@pytest.mark.parametrize(
    "source", [TRUTH[..., 0], TRUTH / np.float32(255), np.dstack([TRUTH, np.full((210, 282), 255, "u1")])]
)
def test_grey_float_and_alpha_keep_their_form(source):
    result = np.asarray(transfer(source, TRUTH // 2, "global"))
    assert (result.shape, result.dtype) == (source.shape, source.dtype)
    assert np.atleast_3d(result)[..., :3].mean() == pytest.approx(np.atleast_3d(source)[..., :3].mean() / 2, rel=0.15)
    assert np.array_equal(np.atleast_3d(result)[..., 3:], np.atleast_3d(source)[..., 3:])


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".zarr"])
def test_the_file_says_that_its_colours_are_simulated(suffix, tmp_path):
    cq.write_image(tmp_path / f"real{suffix}", TRUTH)
    result = transfer(SOURCE, tmp_path / f"real{suffix}", "global")
    cq.write_image(tmp_path / f"made{suffix}", result)
    assert [cq.read_image(tmp_path / f"{name}{suffix}").simulated for name in ("real", "made")] == [False, True]
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.write_image(tmp_path / f"real{suffix}", result)


def test_completeness_brings_in_what_no_source_patch_asks_for():
    maps = torch.randn(2, 8, 10, 10, generator=torch.Generator().manual_seed(0))
    reference, used = torch.cat([maps[0], maps[1]], dim=2), (np.ones((10, 10), bool), np.ones((10, 20), bool))
    here, there = project_features((maps[0], reference), used, 8)
    is_extra = (torch.arange(200) % 20 >= 12).float()[:, None]
    shares = [
        vote(
            is_extra,
            here,
            there,
            nearest_neighbour_field(here, there, None),
            nearest_neighbour_field(there, here, None),
            amount,
        ).mean()
        for amount in (0, 4)
    ]
    assert shares[0] < 0.02
    assert shares[1] > 0.25


def test_offline_it_says_what_is_missing(tmp_path):
    script = "import numpy, napari_craquelure as cq; cq.colour.transfer(*[numpy.eye(40)] * 2, 'related work')"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    assert (
        "FileError: The colour model is missing"
        in subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True).stderr
    )
    with pytest.raises(cq.FileError, match=r"model\.safetensors"):
        transfer(SOURCE, TRUTH, "related work", model_folder=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"method": "magic"}, "one of"), ({"strength": 2}, "between"), ({"source_mask": np.ones((9, 9))}, "nothing left")],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(cq.CraquelureError, match=cause):
        transfer(SOURCE, TRUTH, **arguments)
