import pytest
import tifffile
from hypothesis import settings

from tests import scenes

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def pair_files(tmp_path):
    reference, moving, _, _ = scenes.pair()
    tifffile.imwrite(tmp_path / "visible.tif", reference, resolution=(100, 100), resolutionunit="centimeter")
    tifffile.imwrite(tmp_path / "xray.tif", moving)
    return tmp_path / "visible.tif", tmp_path / "xray.tif"
