import csv

import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.woodcuts import overlap
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.prints.motifs import Link, agreed_box, motif_groups
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, set_page, two_prints


@pytest.mark.parametrize(("cuts", "zoom"), [(0, 1), (1, 0.5), (2, 1), (3, 3)])
def test_illustrations_are_found_at_any_resolution_and_type_is_not(cuts, zoom):
    rng = np.random.default_rng(cuts)
    page, truth = set_page(
        [pull_impression(cut_block(draw_design((330, 240), rng), 0.3, rng), rng) for _ in range(cuts)], rng
    )
    found = cq.prints.find_illustrations(cv2.resize(page, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    assert found.shape == (cuts, 4)
    assert all(overlap(Box(*box / zoom), true) > 0.8 for box, true in zip(found, truth, strict=True))


def test_stacked_cuts_are_split_although_the_page_is_askew():
    rng = np.random.default_rng(0)
    cuts = [pull_impression(cut_block(draw_design((230, 480), rng), 0.3, rng), rng)[12:-12, 12:-12] for _ in range(2)]
    framed = [np.pad(cut, 3, constant_values=1) for cut in cuts]
    page, (stack,) = set_page([np.vstack([framed[0], np.zeros((5, framed[0].shape[1])), framed[1]])], rng)
    turn = cv2.getRotationMatrix2D(stack.centre[::-1], 1.5, 1)
    upper, lower = cq.prints.find_illustrations(cv2.warpAffine(page, turn, page.shape[::-1], borderMode=1))
    assert np.abs(np.subtract([upper[2], lower[0]], stack.centre[0])).max() < 10


def test_whole_pages_are_compared_by_their_illustrations(pages):
    found = cq.prints.compare_impressions(pages / "b fresh.png", pages / "c ruined.png")
    assert (found.same_block, found.earlier) == (True, "first")
    assert list(found.first_box) == cq.prints.find_illustrations(pages / "b fresh.png")[0].tolist()
    assert not cq.prints.compare_impressions(pages / "b fresh.png", pages / "=d & copy.png").same_block


@pytest.mark.parametrize("page", [np.zeros((50, 50)), np.full((900, 600), 255, np.uint8), np.ones((2, 5000))])
def test_a_blank_page_has_none(page):
    assert cq.prints.find_illustrations(page).shape == (0, 4)


@pytest.mark.parametrize("seed", [0, 1])
def test_one_block_is_told_from_a_copy_and_put_in_order(seed):
    early, late = two_prints(True, np.random.default_rng(seed))
    forth, back = cq.prints.compare_impressions(early, late), cq.prints.compare_impressions(np.rot90(late), early)
    assert (forth.same_block, forth.earlier, back.same_block, back.earlier) == (True, "first", True, "second")
    assert forth.wear.sum() > 0 > back.wear.sum()
    copy = cq.prints.compare_impressions(*two_prints(False, np.random.default_rng(seed)))
    assert (copy.same_block, copy.earlier) == (False, "undecided")


def test_inking_alone_gives_no_order_and_a_reversed_print_is_another_block():
    rng = np.random.default_rng(5)
    block = cut_block(draw_design((300, 300), rng), 0.3, rng)
    fat, thin = (220 - 170 * cv2.resize(ink, (300, 300)) for ink in (cv2.dilate(block, np.ones((3, 3))), 0.7 * block))
    same = cq.prints.compare_impressions(fat, thin)
    assert (same.same_block, same.earlier) == (True, "undecided")
    assert not cq.prints.compare_impressions(fat, thin[:, ::-1]).same_block


def test_other_designs_are_refused():
    with pytest.raises(cq.RegistrationError, match="same design"):
        cq.prints.compare_impressions(*(two_prints(True, np.random.default_rng(seed))[0] for seed in (0, 1)))


def test_matches_correct_a_box_that_took_in_type():
    links = [Link(0, other, 90, Box(0, 0, 200, 150 + other).corners) for other in (1, 2)]
    assert np.abs(np.subtract(agreed_box(Box(50, 60, 330, 210), links), (50, 60, 250, 211))).max() <= 1


def test_a_weak_link_does_not_chain_two_motifs():
    box = Box(0, 0, 99, 99)
    links = [Link(*ends, box.corners) for ends in ((0, 1, 90), (2, 3, 90), (1, 2, 25), (3, 4, 25))]
    assert motif_groups([box] * 5, links).tolist() == [0, 0, 1, 1, 1]


def test_the_census_its_table_and_its_gallery(pages, tmp_path):
    census = cq.prints.take_census(pages)
    assert str(census) == "Sheets: 4. Illustrations: 5. Motifs: 2. Blocks: 3. Subjects: 1."
    gallery = cq.prints.write_census(tmp_path, census)
    rows = list(csv.DictReader((tmp_path / "illustrations.csv").read_text("utf-8-sig").splitlines()))
    assert [(one.page.stem, one.motif, one.block, one.state) for one in census.illustrations[:4]] == [
        ("b fresh", 1, 1, 1),
        ("a worn", 1, 1, 2),
        ("c ruined", 1, 1, 3),
        ("=d & copy", 1, 2, None),
    ]
    assert [row["state"] for row in rows] == ["1", "2", "3", "undecided", "undecided"]
    assert "=d &amp; copy.png" in gallery.read_text("utf-8")
    assert cq.prints.read_boxes(tmp_path / "illustrations.csv")[pages / "a worn.png"].tolist() == [
        list(census.illustrations[1].box)
    ]


@pytest.mark.parametrize(
    ("is_cropped", "tally"), [(False, "Sheets: 2. Illustrations: 0."), (True, "Sheets: 1. Illustrations: 1.")]
)
def test_a_census_of_blank_and_broken_pages(tmp_path, is_cropped, tally):
    for name, side in (("blank", 300), ("speck", 5)):
        cq.write_image(tmp_path / f"{name}.png", np.full((side, side), 200, np.uint8))
    (tmp_path / "broken.tif").write_text("no image")
    (tmp_path / "book.pdf").write_text("%PDF-1.4")
    census = cq.prints.take_census(tmp_path, cropped_already=is_cropped, subjects=False)
    assert str(census).startswith(tally)
    gallery = cq.prints.write_census(tmp_path, census).read_text("utf-8")
    assert "broken.tif" in gallery and "book.pdf" in gallery


def test_a_users_own_table_and_an_edited_gallery_stay(tmp_path):
    cq.write_image(tmp_path / "blank.png", np.full((99, 99), 200, np.uint8))
    census = cq.prints.take_census(tmp_path, subjects=False)
    (tmp_path / "illustrations.csv").write_text("mine")
    assert [cq.prints.write_census(tmp_path, census).name for _ in range(2)] == ["gallery_2.html"] * 2
    (tmp_path / "gallery_2.html").write_text("notes")
    assert cq.prints.write_census(tmp_path, census).name == "gallery_3.html"
    assert [(tmp_path / name).read_text() for name in ("illustrations.csv", "gallery_2.html")] == ["mine", "notes"]
