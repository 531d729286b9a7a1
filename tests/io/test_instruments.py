"""Camera raw, Photoshop's files and HDF5 in, and ENVI out."""

import struct
import subprocess
import sys

import h5py
import numpy as np
import pytest
import spectral
import tifffile
from psd_tools import PSDImage
from psd_tools.constants import Compression, Resource
from psd_tools.psd.image_resources import ImageResources

import napari_craquelure as cq
from napari_craquelure.io.folders import survey

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(2**16, size=(40, 60, 3), dtype=np.uint16)
MAPS = RANDOM.random((40, 60, 3), dtype=np.float32)
# Other programs are called `convert` too.
_VERSION = subprocess.getoutput("convert -version")
needs_imagemagick = pytest.mark.skipif("Version: ImageMagick" not in _VERSION, reason="needs ImageMagick")


def write_dng(path, light=(0.2, 0.2, 0.2), orientation=1):
    """A Bayer sensor with sRGB's primaries, under an even light, with a white spot, and a preview that is all wrong."""
    mosaic = np.tile(np.array(light)[[[0, 1], [1, 2]]], (32, 48))
    mosaic[8:16, 8:16] = 1
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    camera = [
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (50721, "2i", 9, [part for value in from_xyz for part in (value, 10000)]),
        (50728, "2I", 3, [1] * 6),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((16, 24, 3), np.uint8), subfiletype=1, subifds=1, extratags=camera, metadata=None)
        file.write(np.rint(mosaic * 4095).astype(np.uint16), photometric="cfa", extratags=sensor, metadata=None)


def write_psd(path, compression=Compression.RLE):
    document = PSDImage.new("RGB", (60, 40), depth=16)
    record = document.low_level
    record.image_data.compression = compression
    record.image_data.set_data([RGB[..., band].astype(">u2").tobytes() for band in range(3)], record.header)
    with path.open("wb") as file:
        record.write(file)


def write_fit(path):
    """As PyMca lays out a fit: the element maps are the default, beside the spectra and other maps."""
    with h5py.File(path, "w") as file:
        file.attrs["default"] = "images/xrf_fit"
        file["images/xrf_fit/results/fit/model"] = np.zeros((40, 60, 8))
        file["images/xrf_fit/results/fit"].attrs["signal"] = "model"
        file["images/xrf_fit"].attrs["default"] = "results/parameters"
        maps = file.create_group("images/xrf_fit/results/parameters")
        maps.attrs.update(signal="Pb_L", auxiliary_signals=["Hg_L", "Cu_K"])
        for band, name in enumerate(["Pb_L", "Hg_L", "Cu_K"]):
            maps[name] = MAPS[..., band]
            maps[f"{name}_errors"] = MAPS[..., band] / 9


def test_raw_is_developed_upright_and_not_brightened(tmp_path):
    write_dng(tmp_path / "a.DNG", light=(0.5, 0.2, 0.05), orientation=6)
    image = cq.read_image(tmp_path / "a.DNG")
    assert (image.shape, image.dtype, image.rgb) == ((96, 64, 3), np.uint16, True)
    pixels = np.asarray(image) / 65535
    assert pixels[50, 30] == pytest.approx([0.735, 0.485, 0.248], abs=0.02)  # that light in sRGB
    assert pixels[12, -12].min() > 0.98


def test_a_master_gives_way_to_what_was_exported_from_it(tmp_path):
    for name in ("a.nef", "a.TIF", "b.nef", "c.psd", "c.txt"):
        (tmp_path / name).write_bytes(b"x")
    found = survey(tmp_path)
    assert [path.name for path in found.images] == ["a.TIF", "b.nef", "c.psd"]
    assert list(found.skipped.values()) == ["a.TIF is used in place of a.nef."]


@pytest.mark.parametrize("compression", [Compression.RAW, Compression.RLE])
def test_a_psd_keeps_16_bits(tmp_path, either_way, compression):
    write_psd(tmp_path / "a.psd", compression)
    image = cq.read_image(tmp_path / "a.psd")
    assert image.rgb and np.array_equal(image, RGB)


@needs_imagemagick
@pytest.mark.parametrize(
    ("name", "options", "within"),
    [("a.psb", "-compress RLE", 0), ("a.psd", "-colorspace CMYK", 0.001), ("a.psd", "-colorspace Lab", 0.1)],
)
def test_a_psd_from_imagemagick(tmp_path, name, options, within):
    colours = RGB // 2 + 16000
    tifffile.imwrite(tmp_path / "a.tif", colours, resolution=(600, 600))
    subprocess.run(["convert", tmp_path / "a.tif", *options.split(), tmp_path / name], check=True)
    image = cq.read_image(tmp_path / name)
    assert np.abs(np.asarray(image, float) - colours).max() <= within * 65535
    assert image.pixel_size_mm is None


@needs_imagemagick
@pytest.mark.parametrize("bits", ["8", "16"])
def test_what_is_transparent_in_a_psd_has_no_data(tmp_path, bits):
    alpha = np.where(np.arange(60) < 10, 0, 65535).astype(np.uint16) * np.ones((40, 1), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([RGB, alpha]), photometric="rgb", extrasamples=["unassalpha"])
    subprocess.run(["convert", tmp_path / "a.tif", "-depth", bits, tmp_path / "a.psd"], check=True)
    assert np.array_equal(cq.read_image(tmp_path / "a.psd").has_data, alpha > 0)


def test_a_psd_with_no_merged_picture_is_not_taken_for_a_white_one(tmp_path):
    record = PSDImage.new("RGB", (60, 40)).low_level
    record.image_resources = ImageResources.new()
    record.image_resources.get_data(Resource.VERSION_INFO).has_composite = False
    with (tmp_path / "a.psd").open("wb") as file:
        record.write(file)
    with pytest.raises(cq.FileError, match="Maximize Compatibility"):
        cq.read_image(tmp_path / "a.psd")


def test_a_fit_gives_its_element_maps(tmp_path, either_way):
    write_fit(tmp_path / "fit.h5")
    image = cq.read_image(tmp_path / "fit.h5")
    assert image.is_cube and image.band_names == ("Pb_L", "Hg_L", "Cu_K")
    assert np.array_equal(image, MAPS)


@pytest.mark.parametrize(
    ("shape", "said", "is_bands_first"),
    [
        ((5, 6, 70), "spectrum", False),
        ((70, 5, 6), b"image", True),
        ((40, 3, 1024), "", False),
        ((6, 9, 2048), "", False),
        ((3, 200, 1024), "", True),
    ],
)
def test_spectra_may_come_first_or_last(tmp_path, either_way, shape, said, is_bands_first):
    counts = RANDOM.integers(999, size=shape).astype(">u2")
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file.create_dataset("data/NXdata/data", data=counts, compression="gzip").attrs["interpretation"] = said
    assert np.array_equal(
        cq.read_image(tmp_path / "stack.h5"), np.moveaxis(counts, 0, -1) if is_bands_first else counts
    )


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda file: file.update(a=np.arange(9)), "no map"),
        (lambda file: file.update(a=MAPS, b=MAPS), "several images, such as /a and /b"),
        (lambda file: file.create_dataset("a", (9, 9), "u1", external=[("other.bin", 0, 81)]), "other files"),
        (lambda file: file.create_dataset("a", (10**5, 10**5), "u1", chunks=True), "almost none"),
        (lambda file: file.create_dataset("a", (10**6, 10**6), "u1", chunks=True), "the limit is"),
    ],
)
def test_hdf5_that_is_refused(tmp_path, fill, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        fill(file)
    with pytest.raises(cq.FileError, match=message):
        cq.read_image(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.dng", write_dng),
        ("a.psd", write_psd),
        ("a.psd", lambda path: write_psd(path, Compression.RAW)),
        ("a.h5", write_fit),
    ],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, write):
    path = tmp_path / name
    write(path)
    whole = path.read_bytes()
    for length in (3, 20, 40, len(whole) // 2, len(whole) - 100):
        path.write_bytes(whole[:length])
        with pytest.raises(cq.FileError, match=name):
            cq.read_image(path)


def test_claims_of_a_huge_size_are_refused(tmp_path):
    write_psd(tmp_path / "a.psd")
    whole = (tmp_path / "a.psd").read_bytes()
    (tmp_path / "a.psd").write_bytes(whole[:14] + struct.pack(">II", 30_000, 30_000) + whole[22:])
    with pytest.raises(cq.FileError, match="5 GB at once"):
        cq.read_image(tmp_path / "a.psd")
    write_dng(tmp_path / "a.dng")
    with tifffile.TiffFile(tmp_path / "a.dng", mode="r+") as file:
        for side in ("ImageWidth", "ImageLength"):
            file.pages.first.pages[0].aspage().tags[side].overwrite(30_000)
    with pytest.raises(cq.FileError, match="more than 500 million"):
        cq.read_image(tmp_path / "a.dng")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    write_dng(tmp_path / "a.dng")
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(cq.FileError, match=r"napari-craquelure\[formats\]"):
        cq.read_image(tmp_path / "a.dng")


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "f2", "f4", "i8"])
def test_envi_goes_back_with_its_wavelengths(tmp_path, dtype):
    values = RANDOM.integers(1, 100, size=(520, 7, 35)).astype(dtype)
    lengths = tuple(400 + 2.125 * band for band in range(35))
    has_data = np.arange(520)[:, None] > np.zeros(7) + 3
    cube = cq.Image((values,), "a {b},\nc", wavelengths=lengths, has_data=cq.Image((has_data,))).with_scale(0.25)
    cq.write_image(tmp_path / "cube.hdr", cube)
    theirs = spectral.envi.open(tmp_path / "cube.hdr")
    assert (tuple(theirs.bands.centers), theirs.bands.band_unit) == (lengths, "Nanometers")
    assert np.array_equal(theirs.open_memmap()[has_data], values[has_data])
    ours = cq.read_image(tmp_path / "cube.hdr")
    assert (ours.wavelengths, ours.pixel_size_mm) == (lengths, 0.25)
    assert np.array_equal(ours.has_data, has_data)


def test_envi_never_calls_a_count_of_zero_no_data(tmp_path):
    has_data = cq.Image((np.eye(9) == 0,))
    cq.write_image(
        tmp_path / "a.hdr", cq.Image((np.zeros((9, 9, 2), "u2"),), band_names=("Pb, L", ""), has_data=has_data)
    )
    header = spectral.envi.read_envi_header(tmp_path / "a.hdr")
    assert "data ignore value" not in header and header["band names"] == ["Pb L", "band 2"]


@pytest.mark.parametrize("theirs", ["a.img", "a.raw", "a"])
def test_envi_replaces_only_its_own_data_file(tmp_path, theirs):
    cq.write_image(tmp_path / "a.hdr", RGB)
    cq.write_image(tmp_path / "a.hdr", MAPS[..., 0])
    assert np.array_equal(cq.read_image(tmp_path / "a.img"), MAPS[..., 0])
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.write_image(tmp_path / "a.hdr", tmp_path / "a.img")
    (tmp_path / theirs).write_bytes(b"a scan")
    with pytest.raises(cq.FileError, match=f"{theirs}, which stays"):
        cq.write_image(tmp_path / "a.hdr", RGB)
    assert (tmp_path / theirs).read_bytes() == b"a scan"
