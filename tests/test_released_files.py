"""What version 0.2 wrote. Its registration, index, shape files and Save all folder are tested beside their code."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.plugin.toolkit import settings
from tests import scenes

CORNER = 12, 20  # of irr.png, in vis.png


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version_0_2"), tmp_path / "moved")


def test_a_batch_folder_opens_as_an_examination(released):
    examination = cq.Examination.open(released / "batch")
    assert examination.names == ["vis", "irr"]
    assert examination.pixel_size_mm is None  # vis.png has only a print resolution
    assert examination.registration("irr").moving_to_reference([[0, 0]])[0] == pytest.approx(CORNER)
    assert np.array_equal(examination.registered("irr"), cq.read_image(released / "batch/irr_registered.tif"))


def test_a_rerun_leaves_the_old_batch_as_it_was(released):
    before = {path: path.read_bytes() for path in released.glob("batch/*")}
    (outcome,) = cq.register_batch([cq.Pair(released / "vis.png", released / "irr.png")], released / "batch")
    assert (outcome.job.output.name, outcome.report.name) == ("irr_2_registered.tif", "report_2.html")
    assert {path: path.read_bytes() for path in before} == before


def test_a_tiff_keeps_its_scale_and_the_mask_on_its_second_page(released):
    image = cq.read_image(released / "batch/irr_registered.tif")
    covered = np.zeros((128, 160), bool)
    covered[CORNER[0] :, CORNER[1] :] = True
    assert image.pixel_size_mm == pytest.approx(0.25)
    assert np.array_equal(image.has_data, covered)


def test_simulated_colours_still_say_so(released):
    assert cq.read_image(released / "simulated.png").simulated


def test_weights_still_register(released):
    reference, moving, _, truth = scenes.pair()
    result = cq.register(reference, moving, cq.Options(weights=released / "weights.safetensors"))
    points = [[100, 100], [400, 500]]
    assert result.reference_to_moving(points) == pytest.approx(truth.reference_to_moving(points), abs=0.5)


def test_settings_are_remembered(released, monkeypatch):
    monkeypatch.setattr(settings, "settings_file", lambda: released / "settings.json")
    assert settings.remembered_options() == cq.Options(model="affine", keypoints=4000, device="cpu")
