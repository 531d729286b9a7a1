import cv2
import pytest
import torch

import napari_craquelure as cq
from models.losses import quadruplet_loss
from models.train import train
from napari_craquelure.features.weights import SHIPPED_WEIGHTS, read_weights
from tests import scenes


def test_the_quadruplet_loss_counts_the_hardest_negative_in_both_directions():
    apart = torch.full((2, 2), -1.0)
    assert quadruplet_loss(torch.ones(2), apart) == 0
    apart[0, 1] = 1
    assert quadruplet_loss(torch.ones(2), apart) == pytest.approx(0.3 / 2)


def test_fine_tuning_is_seeded_and_gives_weights_that_register(tmp_path):
    (tmp_path / "aligned" / "panel").mkdir(parents=True)
    for name, view in (("visible", scenes.visible()), ("xray", scenes.xray())):
        cv2.imwrite(str(tmp_path / "aligned" / "panel" / f"{name}.png"), scenes.bytes_of(view))
    outputs = [tmp_path / f"{run}.safetensors" for run in range(2)]
    for output in outputs:
        train(output, aligned=tmp_path / "aligned", start=SHIPPED_WEIGHTS, steps=2, batch=2, rate=0.001, sheets=1)
    assert outputs[0].read_bytes() == outputs[1].read_bytes() != SHIPPED_WEIGHTS.read_bytes()
    reference, moving, truth, shipped = scenes.pair()
    result = cq.register(reference, moving, cq.Options(weights=outputs[0]))
    assert scenes.errors(result, truth).max() < 0.3
    assert result.weights != shipped.weights


def test_a_network_of_other_widths_is_trained_and_read_back(tmp_path):
    train(tmp_path / "light.safetensors", widths=(16, 48, 80), steps=1, batch=2, sheets=1)
    light = read_weights(tmp_path / "light.safetensors")
    assert light(torch.zeros(1, 1, 32, 32)).context.shape == (1, 80, 4, 4)
    assert torch.equal(light.cracks.stem.weight, read_weights(SHIPPED_WEIGHTS).cracks.stem.weight)
