import os

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageOps

import napari_craquelure as cq

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
GREY = RGB[..., 0]
HALF = np.where(np.arange(64) < 32, 0, 255).astype(np.uint8) * np.ones((48, 1), np.uint8)
RAMP = np.uint16([[257], [257], [257]]) * np.arange(256, dtype=np.uint16)[::-1]

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    ("extras", "kinds", "shown"),
    [
        ([HALF], ["unspecified"], RGB),
        ([HALF, GREY], ["unspecified"] * 2, RGB),
        ([HALF], ["unassalpha"], np.dstack([RGB, HALF])),
        ([GREY, HALF], ["unspecified", "unassalpha"], np.dstack([RGB, HALF])),
    ],
)
def test_only_a_declared_alpha_is_alpha(path, extras, kinds, shown):
    tifffile.imwrite(path, np.dstack([RGB, *extras]), photometric="rgb", extrasamples=kinds)
    image = cq.read_image(path)
    assert image.rgb
    assert np.array_equal(image, shown)


def test_premultiplied_colours_are_restored(path):
    tifffile.imwrite(
        path, np.dstack([RGB // 5, np.full_like(GREY, 51)]), photometric="rgb", extrasamples=["assocalpha"]
    )
    assert np.array_equal(np.asarray(cq.read_image(path))[..., :3], RGB // 5 * 5)


def test_grey_with_alpha_has_no_data_where_it_is_clear(path):
    PIL.Image.fromarray(np.dstack([GREY, HALF])).save(path)
    image = cq.read_image(path)
    assert np.array_equal(image, GREY)
    assert np.array_equal(image.has_data, HALF > 0)


@pytest.mark.parametrize("thumbnail", [{"subfiletype": 1}, {}])
@pytest.mark.parametrize("place", ["before", "above", "after"])
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_thumbnail_is_never_the_picture_nor_one_of_its_levels(path, thumbnail, place, metadata):
    with tifffile.TiffWriter(path) as file:
        if place == "after":
            file.write(RGB, metadata=metadata)
        file.write(255 - RGB[::8, ::8], metadata=metadata, subifds=int(place == "above"), **thumbnail)
        if place != "after":
            file.write(RGB, metadata=metadata)
    image = cq.read_image(path)
    assert np.array_equal(image, RGB)
    assert len(image.levels) == 1


@pytest.mark.parametrize("metadata", [None, {}])
def test_appended_pages_are_bands_in_order_however_each_is_stored(path, metadata):
    layouts = [{}, {"compression": "zlib", "rowsperstrip": 5}, {"tile": (16, 16)}, {}]
    for band, layout in enumerate(layouts):
        tifffile.imwrite(path, GREY // (band + 1), append=True, metadata=metadata, **layout)
    assert np.array_equal(cq.read_image(path), np.dstack([GREY // (band + 1) for band in range(4)]))


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7])
def test_ycbcr_becomes_rgb(path, compression, orientation):
    picture = PIL.Image.new("RGB", (64, 48), (200, 30, 30))
    picture.paste((20, 90, 220), (0, 0, 32, 16))
    exif = picture.getexif()
    exif[274] = orientation
    picture.convert("YCbCr").save(path, compression=compression, exif=exif)
    assert np.abs(np.asarray(cq.read_image(path), int) - ImageOps.exif_transpose(picture)).mean() < 3


@pytest.mark.parametrize("is_ycbcr", [False, True])
def test_jpeg_2000_tiles_as_vips_and_bio_formats_store_them(path, is_ycbcr):
    stored = np.asarray(PIL.Image.fromarray(RGB).convert("YCbCr" if is_ycbcr else "RGB"))
    tile = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", reversible=True)
    layout = {"shape": RGB.shape, "dtype": RGB.dtype, "tile": (48, 64), "photometric": "rgb"}
    tifffile.imwrite(
        path, iter([bytes(tile)]), compression=33004, software="" if is_ycbcr else "OME Bio-Formats", **layout
    )
    assert np.abs(np.asarray(cq.read_image(path), int) - RGB).max() <= 3


def test_bio_formats_counts_colours_as_imagej_images(path):
    tifffile.imwrite(path, RGB, description="ImageJ=\nimages=3\nchannels=3\n", metadata=None, compression="zlib")
    assert np.array_equal(cq.read_image(path), RGB)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_white_is_white_at_any_depth(path, bits):
    stored = np.full((48, 64, 3), [2**bits - 1, 2 ** (bits - 1), 0], np.uint16)
    tifffile.imwrite(
        path,
        stored,
        photometric="rgb",
        bitspersample=bits,
        compression="jpeg2000",
        compressionargs={"reversible": True},
    )
    assert np.asarray(cq.read_image(path))[9, 9].tolist() == pytest.approx([65535, 32768, 0], abs=40)


def test_a_stack_with_a_grey_palette_gives_its_greys(path):
    tifffile.imwrite(path, np.stack([GREY, HALF]), photometric="palette", colormap=RAMP)
    assert np.array_equal(cq.read_image(path), 255 - np.dstack([GREY, HALF]))


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (
            np.stack([GREY] * 2),
            {"photometric": "palette", "colormap": RAMP * np.uint16([[1], [0], [0]])},
            "several colour",
        ),
        (np.zeros((2, 5, 8, 8), np.uint8), {"imagej": True, "metadata": {"axes": "TZYX"}}, "time and depth"),
        (np.zeros((2, 5, 8, 8), np.uint8), {"ome": True, "metadata": {"axes": "ZCYX"}}, "depth and channel"),
        (np.zeros((2, 3, 8, 8), np.uint8), {"photometric": "rgb", "planarconfig": "separate"}, "several colour"),
        (GREY, {"photometric": "cfa"}, "raw file"),
        (RGB, {"photometric": "itulab"}, "ITULAB"),
        (GREY.astype(np.complex64), {}, "not real numbers"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(path, pixels, options, cause):
    tifffile.imwrite(path, pixels, **options)
    with pytest.raises(cq.FileError, match=cause):
        cq.read_image(path)


@pytest.mark.parametrize(("second", "ome"), [(GREY[:40, :20], False), (RGB, False), (HALF, True)])
def test_separate_images_are_refused(path, second, ome):
    with tifffile.TiffWriter(path, ome=ome) as file:
        file.write(GREY)
        file.write(second)
    with pytest.raises(cq.FileError, match="2 separate images"):
        cq.read_image(path)


def test_pages_added_after_a_description_are_not_dropped(path):
    tifffile.imwrite(path, GREY, ome=True)
    tifffile.imwrite(path, HALF, append="force", metadata=None)
    with pytest.raises(cq.FileError, match="2 pages"):
        cq.read_image(path)


def test_a_raw_file_is_not_taken_for_its_preview(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB[::4, ::4], subfiletype=1, subifds=1, extratags=[(50706, "B", 4, (1, 4, 0, 0))], metadata=None)
        file.write(GREY, photometric="cfa", metadata=None)
    tifffile.imwrite(tmp_path / "a.nef", RGB)
    for name in ("a.tif", "a.nef"):
        with pytest.raises(cq.FileError, match="raw file"):
            cq.read_image(tmp_path / name)


def test_an_ome_tiff_in_several_files(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{band}" PlaneCount="1"><UUID FileName="{band}.ome.tif">urn:uuid:{band}</UUID></TiffData>'
        for band in range(3)
    )
    sizes = 'SizeX="64" SizeY="48" SizeC="3" SizeZ="1" SizeT="1"'
    for band in range(3):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{band}"><Image ID="Image:0">'
        xml += f'<Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(tmp_path / f"{band}.ome.tif", RGB[..., band], description=xml, metadata=None)
    image = cq.read_image(tmp_path / "1.ome.tif")
    assert np.array_equal(image, RGB)
    assert len(image.sources) == 3
    (tmp_path / "2.ome.tif").unlink()
    with pytest.raises(cq.FileError, match="missing"):
        cq.read_image(tmp_path / "0.ome.tif")


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}])
@pytest.mark.parametrize("mishap", ["replaced", "cut", "deleted"])
def test_a_file_that_changes_after_it_was_opened_never_gives_other_pixels(path, layout, mishap):
    tifffile.imwrite(path, RGB, **layout)
    os.utime(path, (0, 0))
    image = cq.read_image(path)
    {
        "replaced": lambda: tifffile.imwrite(path, ~RGB, **layout),
        "cut": lambda: os.truncate(path, 999),
        "deleted": path.unlink,
    }[mishap]()
    if isinstance(image.levels[0], np.ndarray):
        assert np.array_equal(image, RGB)
    else:
        with pytest.raises(cq.FileError, match="since it was opened"):
            np.asarray(image)


def test_files_of_the_first_version_keep_their_scale_and_their_mask(path):
    with tifffile.TiffWriter(path) as file:
        scale = {"resolution": (200, 200), "resolutionunit": "centimeter"}
        file.write(RGB, tile=(16, 16), software="napari-craquelure", metadata=None, **scale)
        file.write(HALF > 0, tile=(16, 16), photometric="mask", subfiletype=4, compression="zlib", metadata=None)
    image = cq.read_image(path)
    assert image.pixel_size_mm == pytest.approx(0.05)
    assert np.array_equal(image.has_data, HALF > 0)


def test_libtiff_reads_the_same_pixels_from_what_we_write(path):
    cq.write_image(path, cq.Image((RGB,), rgb=True, has_data=cq.Image((HALF > 0,))), compress=True)
    assert np.array_equal(imagecodecs.tiff_decode(path.read_bytes(), index=None).squeeze(), RGB)
