"""The web export's files, read as a IIIF client would read them."""

import io
import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags, ImageCms

import napari_craquelure as cq
from napari_craquelure.examination.manifest import Look, SavedView
from napari_craquelure.registration.quality import Doubt
from tests import scenes
from tests.export import planted

ADDRESS = "https://example.org/paintings/a%20panel/"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    cq.export_web(folder / "site", planted.make(folder / "panel"), address="https://example.org/paintings/a panel")
    return folder / "site"


@pytest.fixture
def small(pair_files, tmp_path):
    return cq.Examination.create(tmp_path / "panel", pair_files[0])


def read_level(folder, factor):
    """By the Image API's own arithmetic for tiles."""
    info = json.loads((folder / "info.json").read_text())
    width, height, side = info["width"], info["height"], info["tiles"][0]["width"] * factor
    level = PIL.Image.new("L", (-(-width // factor), -(-height // factor)))
    for x, y in product(range(0, width, side), range(0, height, side)):
        w, h = min(side, width - x), min(side, height - y)
        region = "full" if (w, h) == (width, height) else f"{x},{y},{w},{h}"
        size = -(-w // factor), -(-h // factor)
        with PIL.Image.open(folder / region / f"{size[0]},{size[1]}/0/default.jpg") as tile:
            assert tile.size == size
            level.paste(tile.convert("L"), (x // factor, y // factor))
    return np.asarray(level)


def test_the_marker_is_in_one_place_in_every_image_at_every_zoom(site):
    manifest = json.loads((site / "manifest.json").read_text())
    widths = {}
    for canvas in manifest["items"][1:]:
        assert (canvas["height"], canvas["width"]) == planted.SIZE
        painting = canvas["items"][0]["items"][0]
        x, y, width, height = map(int, painting["target"].removeprefix(canvas["id"] + "#xywh=").split(","))
        service = painting["body"]["service"][0]["id"]
        folder = site / service.removeprefix(ADDRESS)
        info = json.loads((folder / "info.json").read_text())
        assert info["id"] == service
        with PIL.Image.open(site / painting["body"]["id"].removeprefix(ADDRESS)) as overview:
            assert overview.size == (painting["body"]["width"], painting["body"]["height"])
        for factor in info["tiles"][0]["scaleFactors"]:
            step = factor * np.divide((height, width), (info["height"], info["width"]))
            found = (y, x) + step * planted.centre_of_marker(read_level(folder, factor))
            assert found == pytest.approx(planted.MARKER + 0.5, abs=max(0.25, 0.1 * step[0])), (canvas["label"], factor)
        widths[canvas["label"]["none"][0]] = width / info["width"]
    assert widths == pytest.approx({"visible": 1, "xray": 1, "macro": 0.27, "elements: Pb": 4, "elements: Hg": 4}, 0.01)


def test_the_manifest_offers_layers_and_has_the_findings(site):
    canvas = json.loads((site / "manifest.json").read_text())["items"][0]
    layers = canvas["items"][0]["items"][0]["body"]["items"]
    assert [layer["label"]["none"][0] for layer in layers] == ["visible", "xray", "elements: Pb", "elements: Hg"]
    outline, point = canvas["annotations"][0]["items"]
    assert outline["body"]["format"] == "text/plain"
    assert outline["body"]["value"].endswith(f"1600 mm², in macro. {planted.MARKUP}")
    assert "M100.50,100.50 300.50,100.50" in outline["target"]["selector"]["value"]
    assert point["target"]["selector"] == {"type": "PointSelector", "x": 2000, "y": 800}


def test_an_edge_is_not_darkened_by_the_gap_beside_it(small, tmp_path):
    to_reference = planted.pose((300, 300), 1, 20, (260, 320))
    name = small.include(np.full((300, 300), 200, np.uint8))
    small.set_registration(name, scenes.known(scenes.SIZE, (300, 300), to_reference))
    tiles = cq.export_web(tmp_path / "site", small).parent / "iiif/2"
    alpha = np.asarray(PIL.Image.open(tiles / "masks/2-0-0.png"))[..., 1]
    assert alpha.sum() / 255 == pytest.approx(150**2, rel=0.01)
    assert np.median(read_level(tiles, 2)[(alpha > 0) & (alpha < 255)]) == pytest.approx(200, abs=10)


@pytest.mark.parametrize("padding", [0, 100_000])
def test_colours_keep_their_meaning_and_nothing_private_leaves(tmp_path, padding):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ") + bytes(padding)
    exif = PIL.Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = "private vault"
    (tmp_path / "private vault").mkdir()
    photograph = tmp_path / "private vault/visible.jpg"
    PIL.Image.new("RGB", (90, 60), (200, 0, 0)).save(photograph, icc_profile=swapped, exif=exif)
    site = cq.export_web(tmp_path / "site", cq.Examination.create(tmp_path / "panel", photograph)).parent

    with PIL.Image.open(site / "iiif/1/full/max/0/default.jpg") as tile:
        assert not tile.getexif()
        seen = ImageCms.profileToProfile(tile, io.BytesIO(tile.info.get("icc_profile", srgb)), io.BytesIO(srgb))
    assert seen.getpixel((9, 9)) == pytest.approx((0, 200, 0), abs=8)
    everything = b"".join(path.read_bytes() for path in site.rglob("*") if path.is_file())
    assert b"private vault" not in everything
    assert tmp_path.name.encode() not in everything
    assert len(everything) < 100_000


def test_an_image_looks_as_its_layer_does(tmp_path):
    examination = cq.Examination.create(tmp_path / "panel", np.full((60, 90), 3000, np.uint16), "xray")
    examination.set_display(looks={"xray": Look(limits=(1000, 5000), gamma=2, colormap="red")})
    with PIL.Image.open(cq.export_web(tmp_path / "site", examination).parent / "iiif/1/full/max/0/default.jpg") as tile:
        assert tile.getpixel((9, 9)) == pytest.approx((64, 0, 0), abs=3)


def test_a_doubt_goes_with_the_image(small, pair_files, tmp_path):
    result = scenes.pair()[3]
    name = small.include(pair_files[1])
    small.set_registration(name, result)
    assert "in doubt" not in (cq.export_web(tmp_path / "site", small).parent / "manifest.json").read_text()
    doubts = (Doubt("loop", "The images disagree.", None),)
    small.set_registration(name, replace(result, quality=replace(result.quality, doubts=doubts)))
    page = cq.export_web(tmp_path / "site", small)
    assert "Check. The images disagree." in page.read_text("utf-8")
    assert "xray (alignment in doubt)" in page.with_name("manifest.json").read_text()


def test_only_an_unchanged_export_of_the_same_painting_is_replaced(small, pair_files, tmp_path):
    (site := tmp_path / "site").mkdir()
    cq.export_web(site, small)
    page = cq.export_web(site, small, title="Second")
    other = cq.Examination.create(tmp_path / "other", pair_files[1])
    for folder, examination in [(site, other), (small.folder, small), (tmp_path, small), (pair_files[1], small)]:
        with pytest.raises(cq.FileError, match=r"would be lost|one of the inputs"):
            cq.export_web(folder, examination)
    (site / "style.css").write_text("/* the museum's own */")
    with pytest.raises(cq.FileError, match="would be lost"):
        cq.export_web(site, small)
    assert "<h1>Second</h1>" in page.read_text("utf-8")


def test_cancelling_leaves_the_earlier_export(small, tmp_path):
    def cancel(done, activity):
        if activity.startswith("Tiling"):
            raise cq.Cancelled("Cancelled.")

    shares = []
    cq.export_web(tmp_path / "site", small, progress=lambda done, _: shares.append(done))
    assert shares == sorted(shares)
    assert shares[-1] == 1
    before = sorted(tmp_path.rglob("*"))
    for name in ("site", "new"):
        with pytest.raises(cq.Cancelled):
            cq.export_web(tmp_path / name, small, progress=cancel)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "address", ["example.org/a", "file:///home/a", "https://me:secret@example.org", "https://a/?b"]
)
def test_an_address_must_be_a_public_folder(small, tmp_path, address):
    with pytest.raises(cq.CraquelureError, match="folder on the web"):
        cq.export_web(tmp_path / "site", small, address=address)


def test_a_long_cube_is_sampled_and_keeps_the_band_of_a_saved_view(tmp_path):
    cube = cq.Image((np.random.default_rng(0).random((70, 80, 63), np.float32),), band_names=("Pb",) * 63)
    examination = cq.Examination.create(tmp_path / "panel", cube, "scan")
    examination.put("views", "odd", SavedView(view="One image", first="scan", second="scan", band=1))
    page = cq.export_web(tmp_path / "site", examination).read_text("utf-8")
    contents = json.loads(re.search(r'"application/json">(.*)</script>', page)[1])
    titles = [plate["title"] for plate in contents["plates"]]
    assert len(set(titles)) == 33
    assert contents["views"][0]["state"]["second"] == titles[1]
