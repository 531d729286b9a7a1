import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import napari_craquelure as cq

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
DEEP = RGB * np.uint16(257)


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
def test_pillows_limit_is_not_ours(tmp_path, monkeypatch, name):
    PIL.Image.fromarray(RGB).save(tmp_path / name, icc_profile=imagecodecs.cms_profile("adobergb"))
    with PIL.Image.open(tmp_path / name) as picture:
        pixels, profile = np.asarray(picture), picture.info["icc_profile"]
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    image = cq.read_image(tmp_path / name)
    assert np.abs(np.asarray(image, int) - pixels).max() <= 1
    assert image.icc_profile == profile


@pytest.mark.parametrize("side", [20_000, 65_000])
def test_a_jpeg_that_claims_more_than_it_can_hold_is_refused(tmp_path, side):
    data = bytes(imagecodecs.jpeg8_encode(RGB))
    (tmp_path / "a.jpg").write_bytes(data.replace(struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, side, side)))
    with pytest.raises(cq.FileError, match=r"too short|GB at once"):
        cq.read_image(tmp_path / "a.jpg")


def test_damaged_exif_does_not_hide_the_picture(tmp_path):
    PIL.Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=b"Exif\0\0not a header")
    assert cq.read_image(tmp_path / "a.jpg").shape == RGB.shape


def test_a_colour_jpeg_of_twelve_bits(tmp_path):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(np.full((16, 16, 3), 4095, "u2"), bitspersample=12))
    assert np.asarray(cq.read_image(tmp_path / "a.jpg")).min() > 65_400


def jp2(path, pixels, colour, extra=b"", **options):
    def box(name, content):
        return struct.pack(">I", len(content) + 8) + name + content

    size = struct.pack(">IIHBBBB", *pixels.shape[:2], np.atleast_3d(pixels).shape[2], 8 * pixels.itemsize - 1, 7, 0, 0)
    header = box(b"ihdr", size) + box(b"colr", colour) + (extra and box(extra[:4], extra[4:]))
    stream = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, **options)
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    path.write_bytes(start + box(b"jp2h", header) + box(b"jp2c", stream))
    return path


def numbered(space):
    return b"\1\0\0" + space.to_bytes(4)


@pytest.mark.parametrize(("pixels", "space"), [(DEEP[..., 0].copy(), "gray"), (DEEP, "rgb"), (RGB, "rgb")])
def test_jpeg_2000_keeps_its_values_and_its_profile(tmp_path, pixels, space):
    profile = imagecodecs.cms_profile(space, gamma=2.2)
    image = cq.read_image(jp2(tmp_path / "a.jp2", pixels, b"\2\0\0" + profile))
    assert np.array_equal(image, pixels)
    assert image.icc_profile == profile


def test_jpeg_2000_goes_by_its_boxes(tmp_path):
    path = tmp_path / "a.jp2"
    white = np.full((8, 8, 3), 1023, np.uint16)
    assert np.asarray(cq.read_image(jp2(path, white, numbered(16), bitspersample=10))).min() == 65535
    blue_first = b"cdef" + struct.pack(">10H", 3, 0, 0, 3, 1, 0, 2, 2, 0, 1)
    assert np.array_equal(cq.read_image(jp2(path, RGB, numbered(16), blue_first)), RGB[..., ::-1])
    assert np.array_equal(cq.read_image(jp2(path, np.dstack([~RGB, 0 * RGB[..., 0]]), numbered(12))), RGB)
    red = np.asarray(PIL.Image.new("RGB", (8, 8), (200, 30, 30)).convert("YCbCr"))
    assert np.asarray(cq.read_image(jp2(path, red, numbered(18), mct=False)))[0, 0].tolist() == pytest.approx(
        [200, 30, 30], abs=3
    )
    with pytest.raises(cq.FileError, match="CIELAB"):
        cq.read_image(jp2(path, RGB, numbered(14)))


@pytest.mark.parametrize("name", ["a.png", "a.jp2"])
def test_grey_keeps_its_alpha_as_no_data(tmp_path, name):
    alpha = np.where(RGB[..., 1] > 99, 255, 0).astype(np.uint8)
    PIL.Image.fromarray(np.dstack([RGB[..., 0], alpha])).save(tmp_path / name)
    image = cq.read_image(tmp_path / name)
    assert np.array_equal(image, RGB[..., 0])
    assert np.array_equal(image.has_data, alpha > 0)


def test_exif_after_a_pngs_pixels(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    chunk = b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0")
    data = bytes(imagecodecs.png_encode(RGB))
    late = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:-12] + late + data[-12:])
    assert np.array_equal(cq.read_image(tmp_path / "a.png"), np.rot90(RGB, -1))


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animation_is_not_taken_for_its_first_frame(tmp_path, name):
    PIL.Image.fromarray(RGB).save(tmp_path / name, save_all=True, append_images=[PIL.Image.fromarray(~RGB)])
    with pytest.raises(cq.FileError, match="animation"):
        cq.read_image(tmp_path / name)
