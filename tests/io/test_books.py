import numpy as np
import PIL.Image
import pypdfium2
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.io.books import survey_pages

RANDOM = np.random.default_rng(0)
PAGES = [RANDOM.integers(256, size=size, dtype=np.uint8) for size in [(93, 61, 3), (93, 61, 3), (77, 131, 3)]]


def write_pdf(path, pages=PAGES, dpi=400, turn=0):
    with pypdfium2.PdfDocument.new() as book:
        for pixels in pages:
            height, width = np.multiply(pixels.shape[:2], 72 / dpi)
            scan = pypdfium2.PdfImage.new(book)
            scan.set_bitmap(pypdfium2.PdfBitmap.from_pil(PIL.Image.fromarray(pixels)))
            scan.set_matrix(pypdfium2.PdfMatrix().scale(width, height))
            page = book.new_page(width, height)
            page.insert_obj(scan)
            page.gen_content()
            page.set_rotation(turn)
        book.save(path)


def write_tiff(path):
    with tifffile.TiffWriter(path) as file:
        for pixels in PAGES:
            file.write(pixels, metadata=None, compression="zlib", rowsperstrip=16)
            file.write(pixels[::4, ::4], subfiletype=1, metadata=None)


@pytest.mark.parametrize(("name", "write"), [("herbal.pdf", write_pdf), ("herbal.TIF", write_tiff)])
def test_each_page_is_read_pixel_for_pixel(tmp_path, either_way, name, write):
    write(tmp_path / name)
    pages = survey_pages(tmp_path).images
    assert pages == survey_pages(tmp_path / name).images == [tmp_path / f"{name}#page={n}" for n in (1, 2, 3)]
    for page, pixels in zip(pages, PAGES, strict=True):
        assert np.array_equal(cq.read_image(page), pixels)
    last = cq.read_image(pages[-1])
    assert (last.name, last.sources) == ("herbal, page 3", (tmp_path / name,))
    for number in (0, 4):
        with pytest.raises(cq.FileError, match=f"no page {number}, only 1 to 3"):
            cq.read_image(tmp_path / f"{name}#page={number}")


def test_a_turned_page_is_upright_and_a_book_is_not_its_first_page(tmp_path):
    write_pdf(tmp_path / "sheet.pdf", PAGES[:1], dpi=150, turn=90)
    sheet = cq.read_image(tmp_path / "sheet.pdf")
    assert np.array_equal(sheet, np.rot90(PAGES[0], -1))
    assert sheet.pixel_size_mm is None and sheet.stated_spacing.mm == pytest.approx(25.4 / 150)
    write_pdf(tmp_path / "book.pdf")
    with pytest.raises(cq.FileError, match="book of 3 pages"):
        cq.read_image(tmp_path / "book.pdf")


def test_grey_pages_of_one_size_are_a_book_but_a_pyramid_or_a_cube_is_not(tmp_path):
    first, *others = (PIL.Image.fromarray(PAGES[0][..., band] > 127) for band in range(3))
    first.save(tmp_path / "fax.tif", save_all=True, append_images=others, compression="group4")
    cq.write_image(tmp_path / "pyramid.tif", np.zeros((40, 3000), np.uint8))
    cq.write_image(tmp_path / "cube.tif", np.zeros((40, 50, 5), np.uint8))
    pages = survey_pages(tmp_path).images
    assert [page.name for page in pages] == ["cube.tif", *(f"fax.tif#page={n}" for n in (1, 2, 3)), "pyramid.tif"]
    assert np.array_equal(np.asarray(cq.read_image(pages[2])) > 0, PAGES[0][..., 1] > 127)


@pytest.mark.parametrize(("name", "write"), [("a.pdf", write_pdf), ("a.tif", write_tiff)])
def test_half_a_book_is_never_taken_for_a_whole_one(tmp_path, name, write):
    write(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for length in (6, len(whole) // 3, len(whole) // 2):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(cq.FileError, match=f"Can't read {name}"):
            list(map(cq.read_image, survey_pages(tmp_path).images))


def test_limits(tmp_path, monkeypatch):
    with pypdfium2.PdfDocument.new() as book:
        book.new_page(72, 144)
        book.new_page(14_000, 14_000)
        book.save(tmp_path / "a.pdf")
    assert cq.read_image(tmp_path / "a.pdf#page=1").size == (600, 300)
    with pytest.raises(cq.FileError, match="300 million pixels"):
        cq.read_image(tmp_path / "a.pdf#page=2")
    monkeypatch.setattr("napari_craquelure.io.books._MOST_PAGES", 1)
    with pytest.raises(cq.FileError, match="more than 1 pages"):
        survey_pages(tmp_path)
