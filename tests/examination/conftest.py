import pytest

import napari_craquelure as cq
from tests import scenes


@pytest.fixture
def examination(pair_files, tmp_path):
    """Saved, with a photograph and a registered X-ray that lie beside its folder."""
    examination = cq.Examination.create(tmp_path / "panel", pair_files[0])
    examination.set_registration(examination.include(pair_files[1]), scenes.pair()[3])
    examination.save()
    return examination
