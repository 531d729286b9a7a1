import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import picture
from napari_craquelure.collection import Collection
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, scan


def searched(folder, images, query):
    for name, pixels in images.items():
        cq.write_image(folder / f"{name}.png", pixels)
    return {hit.path.stem: hit for hit in Collection.build(folder, folder / "index").search(query)}


def on_a_cylinder(seed, degrees):
    painted = np.hstack([picture(seed, (500, 600)), picture(seed + 1, (500, 600))])
    rows, columns = np.indices((500, 520), np.float32)
    around = 250 * (np.arcsin((columns / 260 - 1).clip(-1, 1)) + np.radians(degrees)) + 450
    return cv2.remap(painted, around.astype(np.float32), rows, cv2.INTER_LINEAR)


def test_an_object_that_has_turned_is_a_sure_hit(tmp_path):
    hits = searched(tmp_path, {"same": on_a_cylinder(0, 0), "other": on_a_cylinder(2, 0)}, on_a_cylinder(0, 55))
    assert [name for name, hit in hits.items() if hit.sure] == ["same"]
    assert hits["same"].matches.moving[:, 1].mean() > hits["same"].matches.reference[:, 1].mean() + 100


def test_a_close_copy_is_only_a_look_alike_even_with_no_rival(tmp_path):
    rng = np.random.default_rng(0)
    design = draw_design((420, 420), rng)
    original, copy = (scan(pull_impression(cut_block(design, stray, rng), rng), rng) for stray in (0.3, 3))
    (hit,) = searched(tmp_path, {"copy": copy}, original).values()
    assert not hit.sure
    assert hit.score < 50


@pytest.mark.parametrize(("sharers", "corner"), [(1, (0, 0)), (3, (200, 60))])
def test_a_label_at_the_edge_or_in_several_images_makes_no_hit_sure(tmp_path, sharers, corner):
    def labelled(seed):
        pixels = picture(seed, (500, 600)).copy()
        pixels[corner[0] : corner[0] + 55, corner[1] : corner[1] + 300] = picture(9)[100:155, 50:350]
        return pixels

    hits = searched(tmp_path, {str(seed): labelled(seed) for seed in range(sharers)}, labelled(5))
    assert len(hits) == sharers
    assert not any(hit.sure for hit in hits.values())
