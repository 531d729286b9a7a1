import pytest


@pytest.fixture(params=["at once", "lazily"])
def either_way(request, monkeypatch):
    if request.param == "lazily":
        monkeypatch.setattr("napari_craquelure.io.formats.conventions.READ_AT_ONCE_BYTES", 0)
