import errno
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine
from napari_craquelure.imaging.image import Image
from tests.scenes import known

RAMP = np.dstack([np.tile(np.arange(1000, 1256, dtype=np.uint16), (50, 1)) + band for band in range(3)])
NOISE = np.random.default_rng(0).integers(0, 255, (1100, 2300), np.uint8)
PROFILE = imagecodecs.cms_profile("adobergb")


@pytest.mark.parametrize("source", ["ramp.tif", "ramp.png", "ramp.jp2"])
@pytest.mark.parametrize("target", ["out.tif", "out.png", "out.zarr"])
def test_an_identity_export_of_sixteen_bit_colour_is_bit_exact(tmp_path, source, target):
    imagecodecs.imwrite(tmp_path / source, RAMP)
    cq.write_image(tmp_path / target, cq.warp(tmp_path / source, known((50, 256), (50, 256), np.eye(3))))
    image = cq.read_image(tmp_path / target)
    assert image.rgb
    assert np.array_equal(image, RAMP)


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.zarr", "out.jpg"])
def test_the_profile_and_the_pixel_size_survive(tmp_path, name):
    cq.write_image(tmp_path / name, Image((RAMP,), rgb=True, pixel_size_mm=0.05, icc_profile=PROFILE), compress=True)
    image = cq.read_image(tmp_path / name)
    assert (image.icc_profile, image.pixel_size_mm) == (PROFILE, pytest.approx(0.05))


@pytest.mark.parametrize("name", ["out.tif", "out.zarr"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_cube_keeps_its_bands_and_their_names(tmp_path, monkeypatch, name, on_disk):
    if on_disk:
        monkeypatch.setattr("napari_craquelure.io.formats.streaming._SCRATCH_IN_MEMORY_BYTES", 0)
    cube = np.dstack([NOISE[:40, :1100] / np.float32(band + 1) for band in range(35)])
    names = ("Pb Lα", "=Hg <b>&", *map(str, range(33)))  # noqa: RUF001
    image = Image((cube,), band_names=names, pixel_size_mm=0.4)
    cq.write_image(
        tmp_path / name, cq.warp(image, known((40, 1100), (40, 1100), affine(np.eye(2), (0, 3)))), compress=True
    )
    image = cq.read_image(tmp_path / name)
    assert np.asarray(image)[:, 3:] == pytest.approx(cube[:, :-3], abs=1e-3)
    assert (image.band_names, image.pixel_size_mm, len(image.levels)) == (names, pytest.approx(0.4), 2)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("dtype", ["bool", "int8", ">u2", "uint32", "int64", "float16", "float64"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_tiff_keeps_any_pixel_type(tmp_path, dtype, compress):
    pixels = (NOISE[:33] % 3).astype(dtype)
    cq.write_image(tmp_path / "out.tif", pixels, compress=compress)
    image = cq.read_image(tmp_path / "out.tif")
    assert image.dtype.name == pixels.dtype.name
    assert np.array_equal(image, pixels)


def test_a_tiff_is_a_tiled_pyramid_that_other_software_opens_with_a_mask_for_no_data(tmp_path):
    path = tmp_path / "out.tif"
    warped = cq.warp(NOISE, known(NOISE.shape, NOISE.shape, affine(np.eye(2), (-100, 0))))
    cq.write_image(path, warped)
    with tifffile.TiffFile(path) as file, PIL.Image.open(path) as picture:
        assert (file.is_bigtiff, file.pages.first.is_tiled) == (False, True)
        full, half, _ = (level.asarray() for level in file.series[0].levels)
        assert np.array_equal(half, cv2.resize(full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        assert all(
            np.array_equal(pixels, warped) for pixels in (full, picture, cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        )
        assert len(file.pages) == 1
        assert np.array_equal(file.pages.first.pages[2].asarray().all(axis=1), np.arange(1100) < 1000)
    cq.write_image(tmp_path / "out.zarr", warped)
    assert np.array_equal(zarr.open_array(tmp_path / "out.zarr/labels/has_data/0"), warped.has_data)


def test_labels_stay_labels_in_every_level(tmp_path):
    cq.write_image(tmp_path / "out.tif", Image((NOISE // 128 * 9,), labels=True))
    assert all(set(np.unique(level)) == {0, 9} for level in cq.read_image(tmp_path / "out.tif").levels)


def test_an_input_is_never_overwritten_under_any_of_its_names(pair_files, tmp_path):
    result, before = cq.register(*pair_files), [path.read_bytes() for path in pair_files]
    (tmp_path / "link.tif").hardlink_to(pair_files[0])
    for path in (*pair_files, tmp_path / "link.tif", tmp_path / ".." / tmp_path.name / "xray.tif"):
        with pytest.raises(cq.FileError, match="one of the inputs"):
            cq.write_image(path, cq.warp(pair_files[1], result))
    assert [path.read_bytes() for path in pair_files] == before


def test_a_folder_that_is_not_a_store_is_not_replaced(tmp_path):
    (tmp_path / "thesis.zarr").mkdir()
    with pytest.raises(cq.FileError, match="a folder has that name"):
        cq.write_image(tmp_path / "thesis.zarr", NOISE)


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.jpg", "out.zarr"])
@pytest.mark.parametrize("failure", [cq.Cancelled("Cancelled."), OSError(errno.ENOSPC, "No space left on device")])
def test_a_cancel_or_a_full_disk_leaves_the_earlier_file_and_nothing_else(tmp_path, name, failure):
    def fail_halfway(done, activity):
        if done > 0.4:
            raise failure

    cq.write_image(tmp_path / name, np.full((9, 9), 5, np.uint8))
    with pytest.raises(cq.CraquelureError, match=r"Cancelled|No space"):
        cq.write_image(tmp_path / name, NOISE, progress=fail_halfway)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (np.asarray(cq.read_image(tmp_path / name)) == 5).all()
    cq.write_image(tmp_path / name, NOISE)
    assert cq.read_image(tmp_path / name).size == NOISE.shape


def test_a_kill_leaves_the_earlier_file_and_its_draft_is_cleared_by_the_next_write(tmp_path):
    (tmp_path / "out.tif").write_bytes(b"earlier")
    script = "import os, numpy, napari_craquelure as cq\n"
    script += "cq.write_image('out.tif', numpy.ones((2000, 2000)), progress=lambda done, _: done > 0.5 and os._exit(9))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert (tmp_path / "out.tif").read_bytes() == b"earlier"
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == ["out.tif"]
    cq.write_image(tmp_path / "out.tif", NOISE)
    assert [path.name for path in tmp_path.iterdir()] == ["out.tif"]


def test_a_png_refuses_what_it_cannot_hold(tmp_path):
    with pytest.raises(cq.FileError, match=r"float32 values\. Save as \.tif"):
        cq.write_image(tmp_path / "out.png", np.zeros((9, 9), np.float32))
