import cv2
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_craquelure as cq
from benchmarks.subjects import solid, vase
from napari_craquelure.io.images import as_image
from napari_craquelure.progress import silent
from napari_craquelure.shapes import ShapeModel
from napari_craquelure.shapes.boundary import Region
from napari_craquelure.shapes.correspondence import find_correspondences
from napari_craquelure.shapes.distribution import procrustes_align


def distance_to_outline(mask, points, spacing=None):
    inside, outside = (ndimage.distance_transform_edt(side, spacing) for side in (mask, ~mask))
    return np.abs(ndimage.map_coordinates(outside - inside, points.T, order=1)).mean()


@settings(max_examples=5)
@given(st.integers(0, 359), st.floats(0.6, 1.4))
def test_the_same_outline_turned_and_scaled_gets_the_same_landmarks(degrees, scale):
    corners = np.array([[-70, -40], [80, -50], [60, 0], [0, 10], [-10, 60], [-60, 50]])
    turned = corners @ cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2]
    masks = [
        as_image(cv2.fillPoly(np.zeros((300, 300), np.uint8), [np.rint(one + 150).astype(np.int32)], (1,)))
        for one in (corners, turned)
    ]
    shapes, _ = find_correspondences([Region.of(mask, mask, "") for mask in masks], silent)
    assert np.linalg.norm(procrustes_align(shapes[1], shapes[0]) - shapes[0], axis=1).max() < 4


def test_a_contour_is_learnt_from_masks_with_holes_and_specks_at_half_the_size():
    images, masks, _ = zip(*(vase("bell krater", np.random.default_rng(seed)) for seed in range(5)), strict=True)
    rough = [
        cv2.resize(255 * mask.astype("u1"), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) > 127 for mask in masks
    ]
    rough[0][60:70, 95:105] = False
    rough[1][2:6, 2:6] = True
    fit = ShapeModel.from_masks(images[:4], rough[:4]).fit(images[4])
    assert fit.sure
    assert distance_to_outline(masks[4], fit.landmarks) < 1.5


def test_a_mesh_is_learnt_from_a_table_of_masks_and_is_not_sure_of_noise(tmp_path):
    for seed in range(5):
        voxels = solid(np.random.default_rng(seed), 40)[0]
        mask = (ndimage.gaussian_filter(voxels.astype(float), 1) > 500)[::2]
        for name, array in (("scan", voxels[::2]), ("mask", mask.astype(np.uint8))):
            image = SimpleITK.GetImageFromArray(array)
            image.SetSpacing((0.5, 0.5, 1.0))
            SimpleITK.WriteImage(image, tmp_path / f"{name} {seed}.nii.gz")
    rows = ["File,Mask", *(f"scan {seed}.nii.gz,mask {seed}.nii.gz" for seed in range(4))]
    (tmp_path / "masks.csv").write_text("\n".join(rows))
    model = cq.shapes.learn_from_table(tmp_path / "masks.csv")
    fit = model.fit(tmp_path / "scan 4.nii.gz")
    assert fit.sure
    assert distance_to_outline(mask, fit.landmarks, (1, 0.5, 0.5)) < 0.3
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=mask.shape), 1.5)
    assert "chance" in model.fit(cq.Volume(noise, (1, 0.5, 0.5))).doubt


def test_a_thin_wall_keeps_both_its_sides():
    offsets = np.indices((70, 70, 70)) - 34.5
    bowl = cq.Volume((np.abs(np.linalg.norm(offsets, axis=0) - 29) < 1.2) & (offsets[0] > 0))
    radii = np.linalg.norm(Region.of(bowl, bowl, "").template().points - 34.5, axis=1)
    assert min(np.mean(radii < 28.3), np.mean(radii > 29.7)) > 0.4


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(np.zeros((40, 60)), "shows no object"), (1 - np.eye(40, 60), "zero around"), (np.eye(60, 40), "doesn't fit")],
)
def test_bad_masks_are_refused(mask, cause):
    with pytest.raises(cq.CraquelureError, match=f"Mask 1 .*{cause}"):
        ShapeModel.from_masks([np.eye(40, 60)] * 3, [mask] * 3)
