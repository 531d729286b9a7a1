import numpy as np
import pytest
import torch
from scipy import ndimage

import napari_craquelure as cq
from napari_craquelure.features.correlation import correlate, edge_directions, find_peaks
from napari_craquelure.features.keypoints import Detector
from napari_craquelure.features.symmetry import apply_symmetry, channel_order
from napari_craquelure.features.weights import load_network
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import from_arrays
from napari_craquelure.registration.pose.views import View
from tests import scenes


@pytest.fixture
def network():
    return load_network(None, "cpu")[0]


@pytest.mark.parametrize("symmetry", range(8))
def test_flipping_turning_and_inverting_only_reorder_the_descriptors(network, symmetry):
    image = np.random.default_rng(0).standard_normal((1, 1, 64, 80), np.float32)

    def described(pixels):
        points = torch.from_numpy(np.moveaxis(np.indices(pixels.shape[2:], np.float32), 0, -1))
        descriptors = network.describe(network(torch.from_numpy(pixels.copy())), points.view(1, -1, 2))
        return descriptors.mT.reshape(1, 96, *pixels.shape[2:]).numpy()

    upright, posed = described(image), described(-apply_symmetry(symmetry, image))
    assert posed == pytest.approx(apply_symmetry(symmetry, upright[:, channel_order(symmetry, 96)]), abs=1e-3)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_patch_and_batch_sizes_do_not_change_the_keypoints(network, batch_size):
    view = View(Grey(from_arrays([scenes.xray()])), 1)
    whole, tiled = (Detector(network, size, 500, 0, batch_size).detect(view.read, view.box, 1) for size in (1024, 200))
    assert len(whole) == 500
    assert set(map(tuple, whole.points)) == set(map(tuple, tiled.points))
    assert (whole.descriptors @ tiled.descriptors.T).amax(dim=1).min() > 0.9999


def test_batches_and_patches_shrink_when_the_device_runs_out_of_memory(network, monkeypatch):
    view, predict = View(Grey(from_arrays([scenes.xray()])), 1), Detector.predict
    wanted = Detector(network, limit=100).detect(view.read, view.box, 1)

    def on_a_small_device(self, windows, tonal_range):
        if windows.size > 450**2:
            raise torch.OutOfMemoryError
        return predict(self, windows, tonal_range)

    monkeypatch.setattr(Detector, "predict", on_a_small_device)
    assert np.array_equal(
        Detector(network, limit=100, batch_size=8).detect(view.read, view.box, 1).points, wanted.points
    )


def test_the_threshold_drops_weak_keypoints(network):
    view = View(Grey(from_arrays([scenes.xray()])), 2)
    scores = Detector(network).detect(view.read, view.box, 1).scores
    kept = Detector(network, threshold=float(scores[100])).detect(view.read, view.box, 1)
    assert len(kept) == 100


@pytest.mark.parametrize("side", [47, 48])
@pytest.mark.parametrize("shift", [(0, 0), (0.5, -0.5), (2.3, -4.75)])
def test_windows_of_odd_and_even_size_have_no_half_pixel_bias(side, shift):
    view = scenes.xray()
    moved = 1 - ndimage.shift(view, shift, order=5)
    corners = range(40, 400, 30)
    templates = np.array([view[at : at + side, at : at + side] for at in corners])
    areas = np.array([moved[at - 8 : at + side + 8, at - 8 : at + side + 8] for at in corners])
    peaks = find_peaks(correlate(edge_directions(templates), edge_directions(areas))[:, :17, :17])
    assert peaks.shifts.mean(axis=0) == pytest.approx(shift, abs=0.1)


def test_the_crack_map_marks_cracks_and_not_brushwork():
    found, truth = np.asarray(cq.crack_map(scenes.visible())) > 127, scenes.cracks()
    assert found[truth > 0.5].mean() > 0.8
    assert found[ndimage.maximum_filter(truth, 5) == 0].mean() < 0.03


def test_a_pickle_is_not_accepted_as_weights(tmp_path):
    torch.save({"stem.filters": torch.zeros(3)}, tmp_path / "weights.pt")
    with pytest.raises(cq.FileError, match=r"weights\.pt as CraquelureNet weights"):
        load_network(tmp_path / "weights.pt", "cpu")
