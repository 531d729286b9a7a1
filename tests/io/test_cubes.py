import shutil

import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr_models.v05.image import Image as OmeImage
from ome_zarr_models.v05.image_label import ImageLabel
from spectral.io import envi

import napari_craquelure as cq
from napari_craquelure.imaging.preview import preview
from napari_craquelure.io.folders import survey
from napari_craquelure.io.images import can_read

CUBE = np.random.default_rng(0).integers(1, 4000, (30, 50, 5), np.int16)


def save(header, cube=CUBE, suffix=".img", extra=""):
    envi.save_image(str(header), cube, ext=suffix)
    header.write_bytes(header.read_bytes() + extra.encode("latin-1"))
    return header


def test_each_scan_takes_its_own_header(tmp_path):
    reflectance = CUBE / np.float32(4000)
    save(tmp_path / "scan.hdr", CUBE, ".raw")
    save(tmp_path / "scan.img.hdr", reflectance, "")
    for name, right in {
        "scan.img": reflectance,
        "scan.img.hdr": reflectance,
        "scan.raw": CUBE,
        "scan.hdr": CUBE,
    }.items():
        assert np.array_equal(cq.read_image(tmp_path / name), right)
    (tmp_path / "scan.img.hdr").unlink()
    assert np.array_equal(cq.read_image(tmp_path / "scan.hdr"), CUBE)
    with pytest.raises(cq.FileError, match="no header of its own"):
        cq.read_image(tmp_path / "scan.img")


@pytest.mark.parametrize(("dtype", "blank"), [("i2", 0), ("f4", np.nan)])
def test_the_ignored_value_is_no_data(tmp_path, dtype, blank):
    cube = CUBE.astype(dtype)
    cube[:7] = cube[..., 2] = -9999
    image = cq.read_image(save(tmp_path / "a.hdr", cube, extra="data ignore value = -9999\n"))
    assert np.array_equal(image, np.where(cube < 0, blank, cube), equal_nan=True)
    assert np.array_equal(np.asarray(image.has_data).all(axis=1), np.arange(30) >= 7)
    assert preview(image, image.size)[7:].std() > 20  # a dead band does not blank the rest


@pytest.mark.parametrize("suffix", [".hyspex", ""])
def test_headers_as_cameras_write_them(tmp_path, suffix):
    extra = "description = {Röntgen,\n a = b}\nband names = {a, b, c, d, e,}\nWavelength Units = Micrometers\n"
    save(tmp_path / "a.hdr", suffix=suffix, extra=extra + "wavelength = {\n1.0, 1.1,\n1.2, 1.3, 1.4,\n}\n")
    image = cq.read_image(tmp_path / f"a{suffix}")
    assert np.array_equal(image, CUBE)
    assert image.wavelengths == pytest.approx([1000, 1100, 1200, 1300, 1400])
    assert image.band_names[1] == "b (1.1 micrometers)"
    assert survey(tmp_path).images == [tmp_path / "a.hdr"]


def test_a_compressed_cube_is_refused(tmp_path):
    with pytest.raises(cq.FileError, match="file compression"):
        cq.read_image(save(tmp_path / "a.hdr", extra="file compression = 1\n"))


@pytest.mark.parametrize("depth", [(), (3,), (5,)])
def test_our_store_validates_with_a_mask_and_several_levels(tmp_path, depth):
    mask = cq.Image((np.arange(1100) * np.ones((40, 1)) > 99,))
    image = cq.Image((np.ones((40, 1100, *depth), np.uint8),), rgb=depth == (3,), has_data=mask).with_scale(0.1)
    cq.write_image(tmp_path / "a.zarr", image)
    assert len(OmeImage.from_zarr(zarr.open_group(tmp_path / "a.zarr", mode="r")).datasets[0]) == 2
    assert len(ImageLabel.from_zarr(zarr.open_group(tmp_path / "a.zarr/labels/has_data", mode="r")).members) == 2


def store(path, axes, scale, **array):
    group = zarr.create_group(path, zarr_format=2)
    group.create_array("0", **array)
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    group.attrs["multiscales"] = [
        {"axes": [{"name": name, "unit": "millimeter"} for name in axes], "datasets": [dataset]}
    ]
    return path


def test_a_volume_in_bioformats2raws_layout(tmp_path):
    path, voxels = tmp_path / "a.zarr", np.moveaxis(CUBE, -1, 0)
    zarr.create_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    store(path / "0", "tczyx", [1, 1, 2, 0.5, 0.25], data=voxels[None, None])
    assert can_read(path)
    volume = cq.read_volume(path)
    assert np.array_equal(np.asarray(volume.voxels), voxels)
    assert volume.spacing == (2, 0.5, 0.25)
    shutil.copytree(path / "0", path / "1")
    with pytest.raises(cq.FileError, match="several images"):
        cq.read_image(path)


def test_a_calibrated_stack_is_a_volume_with_its_own_spacing(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "mm"}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(CUBE, -1, 0), imagej=True, resolution=(2, 2), metadata=metadata)
    for name in ("b.tif", "b.zarr"):
        cq.write_image(tmp_path / name, tmp_path / "a.tif")
    assert {cq.read_volume(tmp_path / name).spacing for name in ("a.tif", "b.tif", "b.zarr")} == {(2, 0.5, 0.5)}


def test_axes_go_by_their_names(tmp_path):
    assert np.array_equal(cq.read_image(store(tmp_path / "a.zarr", "xyc", [1, 1, 1], data=CUBE)), CUBE.swapaxes(0, 1))
    with pytest.raises(cq.FileError, match="axes t, z, y, x"):
        cq.read_image(store(tmp_path / "b.zarr", "tzyx", [1] * 4, shape=(2, 2, 9, 9), dtype="u1"))


def test_a_huge_empty_store_and_a_plain_group_are_refused(tmp_path):
    with pytest.raises(cq.FileError, match="almost none"):
        cq.read_image(store(tmp_path / "a.zarr", "yx", [1, 1], shape=(300_000,) * 2, chunks=(512, 512), dtype="u1"))
    zarr.create_group(tmp_path / "b.zarr")
    assert not can_read(tmp_path / "b.zarr")


def test_a_store_that_has_gone_gives_no_zeros(tmp_path):
    cq.write_image(tmp_path / "a.zarr", CUBE[..., 0])
    image = cq.read_image(tmp_path / "a.zarr")
    shutil.rmtree(tmp_path / "a.zarr")
    with pytest.raises(cq.FileError, match=r"a\.zarr.*since it was opened"):
        np.asarray(image)


@pytest.mark.parametrize("ours", [False, True])
def test_a_store_with_somebodys_data_in_it_stays(tmp_path, ours):
    if ours:
        cq.write_image(tmp_path / "a.zarr", CUBE)
    zarr.open_group(tmp_path / "a.zarr").create_array("measurements", data=CUBE)
    with pytest.raises(cq.FileError, match="stays"):
        cq.write_image(tmp_path / "a.zarr", CUBE)
    assert np.array_equal(zarr.open_array(tmp_path / "a.zarr/measurements"), CUBE)
