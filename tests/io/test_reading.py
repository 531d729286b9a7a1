import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ImageCms, ImageOps
from spectral.io import envi

import napari_craquelure as cq
from napari_craquelure.imaging.lazy import LazyPixels

RGB = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
CUBE = np.random.default_rng(0).integers(0, 60_000, (30, 50, 70), np.uint16)


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tags_are_undone(tmp_path, either_way, suffix, orientation):
    path, exif = tmp_path / f"turned{suffix}", PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(RGB).save(path, exif=exif)
    with PIL.Image.open(path) as picture:
        assert np.array_equal(cq.read_image(path), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (255 - RGB[..., 0], {"photometric": "miniswhite"}, RGB[..., 0]),
        (np.moveaxis(RGB, -1, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (np.moveaxis(RGB, -1, 0), {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)}, RGB),
        (
            RGB[..., 0],
            {"photometric": "palette", "colormap": np.uint16([[257], [0], [257]]) * np.arange(256, dtype="u2")},
            RGB[..., :1] * [1, 0, 1],
        ),
        (np.dstack([255 - RGB, 0 * RGB[..., 0]]), {"photometric": "separated"}, RGB),
        (RGB, {"compression": "lzw", "rowsperstrip": 3}, RGB),
        (RGB, {"bigtiff": True, "byteorder": ">"}, RGB),
        (np.moveaxis(CUBE, -1, 0), {"photometric": "minisblack"}, CUBE),
        (np.moveaxis(CUBE, -1, 0), {"photometric": "minisblack", "compression": "zlib"}, CUBE),
    ],
)
def test_a_tiff_is_the_picture_that_an_editor_shows(tmp_path, either_way, stored, options, shown):
    tifffile.imwrite(tmp_path / "Tafel Ä 1 (RÖ).TIF", stored, **options)
    image = cq.read_image(tmp_path / "Tafel Ä 1 (RÖ).TIF")
    assert np.array_equal(image, shown)
    assert (image.name, image.rgb) == ("Tafel Ä 1 (RÖ)", shown.shape[2:] == (3,))


@pytest.mark.parametrize("layout", [{"tile": (32, 32)}, {"rowsperstrip": 16}])
def test_any_box_of_a_jpeg_compressed_tiff(tmp_path, either_way, layout):
    tifffile.imwrite(tmp_path / "scan.tif", RGB, compression="jpeg", **layout)
    part = np.s_[15:37, 30:60, 1:]
    assert np.array_equal(
        np.asarray(cq.read_image(tmp_path / "scan.tif").levels[0][part]), tifffile.imread(tmp_path / "scan.tif")[part]
    )


def test_a_cielab_tiff_becomes_srgb(tmp_path, either_way):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    ImageCms.profileToProfile(PIL.Image.fromarray(RGB // 2 + 64), *profiles, outputMode="LAB").save(
        tmp_path / "lab.tif"
    )
    assert np.abs(np.asarray(cq.read_image(tmp_path / "lab.tif"), int) - (RGB // 2 + 64)).max() <= 4


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "P"), ("a.png", "1"), ("a.png", "LA"), ("a.jpg", "CMYK"), ("a.webp", "RGB"), ("a.bmp", "P")],
)
def test_other_pictures_look_as_pillow_shows_them(tmp_path, name, mode):
    PIL.Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    image = cq.read_image(tmp_path / name)
    with PIL.Image.open(tmp_path / name) as picture:
        assert np.abs(np.asarray(image, int) - picture.convert("RGB" if image.rgb else "L")).max() <= 1


def test_a_file_with_the_wrong_suffix_opens(tmp_path):
    PIL.Image.fromarray(RGB).save(tmp_path / "really_png.tif", "PNG")
    assert np.array_equal(cq.read_image(tmp_path / "really_png.tif"), RGB)


@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("compressed", [False, True])
def test_dicom_twins_look_alike(tmp_path, kind, compressed):
    film, data = CUBE[..., 0] >> 4, pydicom.Dataset()
    data.set_pixel_data(4095 - film if kind == "MONOCHROME1" else film, kind, 12)
    data.SOPClassUID, data.ImagerPixelSpacing = pydicom.uid.ComputedRadiographyImageStorage, [0.05, 0.05]
    if compressed:
        frame = imagecodecs.jpeg8_encode(data.pixel_array, lossless=True, bitspersample=12)
        data.PixelData, data.file_meta.TransferSyntaxUID = (
            pydicom.encaps.encapsulate([frame]),
            pydicom.uid.JPEGLosslessSV1,
        )
    data.save_as(tmp_path / "IM0001", enforce_file_format=True)
    image = cq.read_image(tmp_path / "IM0001")
    assert np.array_equal(image, film)
    assert image.pixel_size_mm == 0.05


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize("opened", ["cube.hdr", "cube.img"])
def test_envi_cubes_are_lazy_and_keep_their_wavelengths(tmp_path, interleave, opened):
    metadata = {"wavelength": [400.5 + band for band in range(70)], "wavelength units": "Nanometers"}
    envi.save_image(str(tmp_path / "cube.hdr"), CUBE, interleave=interleave, byteorder="big", metadata=metadata)
    image = cq.read_image(tmp_path / opened)
    assert isinstance(image.levels[0], LazyPixels)
    assert np.array_equal(image, CUBE)
    assert (image.band_names[1], len(image.sources)) == ("401.5 nm", 2)


@pytest.mark.parametrize("by", ["vector", "image"])
def test_xrf_cubes(tmp_path, by):
    (CUBE if by == "vector" else np.moveaxis(CUBE, -1, 0)).astype("<u2").tofile(tmp_path / "scan.RAW")
    header = "key\tvalue\n; from the scanner\nWidth\t50\nheight 30\ndepth\t70\noffset\t0\n"
    header += f"data-Length\t2\ndata-type\tunsigned\nrecord-by\t{by}"
    (tmp_path / "scan.rpl").write_text(header)
    assert np.array_equal(cq.read_image(tmp_path / "scan.RAW"), CUBE)
    (tmp_path / "scan.rpl").write_text(header.replace("70", "71"))
    with pytest.raises(cq.FileError, match="cut short"):
        cq.read_image(tmp_path / "scan.rpl")


def test_ome_zarr_0_4_with_five_axes(tmp_path):
    group = zarr.create_group(tmp_path / "old.ome.zarr", zarr_format=2)
    group.create_array("s0", data=np.moveaxis(CUBE, -1, 0)[None, :, None])
    dataset = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 250, 250]}]}
    group.attrs["multiscales"] = [
        {"axes": [{"name": name, "unit": "micrometer"} for name in "tczyx"], "datasets": [dataset]}
    ]
    image = cq.read_image(tmp_path / "old.ome.zarr")
    assert np.array_equal(image, CUBE)
    assert (image.name, image.pixel_size_mm) == ("old", 0.25)


def test_a_png_beyond_pillows_limit_opens(tmp_path):
    (tmp_path / "huge.png").write_bytes(imagecodecs.png_encode(np.full((13_500, 13_500), 9, np.uint8), 1, filter=8))
    assert np.asarray(cq.read_image(tmp_path / "huge.png"))[-1, -1] == 9


def encoded(tmp_path, suffix):
    if suffix == ".tif":
        tifffile.imwrite(tmp_path / "whole.tif", RGB, tile=(16, 16), compression="zlib")
    else:
        PIL.Image.fromarray(RGB).save(tmp_path / f"whole{suffix}")
    return (tmp_path / f"whole{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".jp2", ".webp"])
@pytest.mark.parametrize("share", [0, 0.002, 0.6])
def test_a_truncated_file_is_named(tmp_path, either_way, suffix, share):
    whole = encoded(tmp_path, suffix)
    (tmp_path / f"cut{suffix}").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(cq.FileError, match=rf"cut\{suffix} as an image: \w"):
        cq.read_image(tmp_path / f"cut{suffix}")


def test_text_named_tif_and_missing_files_are_named(tmp_path):
    (tmp_path / "notes.tif").write_text("see the other folder")
    with pytest.raises(cq.FileError, match=r"notes\.tif as an image: it is not a TIFF"):
        cq.read_image(tmp_path / "notes.tif")
    with pytest.raises(cq.FileError, match=r"gone\.tif as an image: No such file"):
        cq.read_image(tmp_path / "gone.tif")


def test_headers_that_claim_a_million_million_pixels(tmp_path):
    encoded(tmp_path, ".tif")
    with tifffile.TiffFile(tmp_path / "whole.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(10**6)
    png = encoded(tmp_path, ".png")
    header = b"IHDR" + struct.pack(">II", 10**6, 10**6) + png[24:29]
    (tmp_path / "whole.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    for name in ("whole.tif", "whole.png"):
        with pytest.raises(cq.FileError, match="claims"):
            cq.read_image(tmp_path / name)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.sampled_from([".tif", ".png", ".jpg"]), st.integers(0, 300), st.integers(0, 255))
def test_a_damaged_header_gives_an_image_or_our_error(tmp_path, suffix, position, value):
    damaged = bytearray(encoded(tmp_path, suffix))
    damaged[position] = value
    (tmp_path / f"damaged{suffix}").write_bytes(damaged)
    try:
        assert len(cq.read_image(tmp_path / f"damaged{suffix}").shape) in (2, 3)
    except cq.FileError as error:
        assert "damaged" in str(error)
