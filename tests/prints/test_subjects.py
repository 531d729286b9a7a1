import numpy as np

import napari_craquelure as cq
from benchmarks.subjects import vase
from napari_craquelure.prints.subjects import subject_groups
from napari_craquelure.synthetic.woodcuts import set_page


def test_like_subjects_are_nearest_and_unlike_ones_stay_apart():
    rng = np.random.default_rng(0)
    vases = [vase("neck amphora", rng)[0] for _ in range(2)]
    texts = [set_page([], rng)[0] for _ in range(2)]
    similarity = cq.prints.subject_similarity(vases + texts)
    assert (similarity - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    groups = subject_groups(np.linalg.cholesky(similarity))
    assert set(groups[:2]).isdisjoint(groups[2:])


def test_offline_the_census_goes_on_and_says_why_it_has_no_subjects(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("napari_craquelure.io.hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("napari_craquelure.io.hub.hf_hub_download", fail)
    cq.write_image(tmp_path / "cut.png", vase("lekythos", np.random.default_rng(0))[0])
    census = cq.prints.take_census(tmp_path, cropped_already=True)
    assert [one.subject for one in census.illustrations] == [None]
    assert "Not grouped by subject. The subject model is missing" in str(census)
