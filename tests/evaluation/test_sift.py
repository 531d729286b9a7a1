import numpy as np
import pytest

from napari_craquelure.evaluation.sift import register_with_sift
from napari_craquelure.geometry.transform import project
from tests import scenes


@pytest.mark.parametrize("longest", [None, 400])
def test_the_baseline_registers_two_photographs(longest):
    moving, truth = scenes.shot(scenes.visible(), (500, 560), degrees=10, zoom=0.9)
    points = np.array([[100.0, 100], [400, 450]])
    transform = register_with_sift(scenes.bytes_of(scenes.visible()), moving, longest)
    assert transform.moving_to_reference(points) == pytest.approx(project(truth, points), abs=0.5)
