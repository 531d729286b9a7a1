"""Illustrations, motifs, blocks and wear: python -m benchmarks.woodcuts [--data FOLDER]"""

from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.measure import data_folder, read_table
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.prints.census import Illustration
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, scan, two_prints

_UNBOXED = "Moreno_225_1.jpg", "Moreno_279_4.jpg"  # pages with cuts that the cataloguers left out


def overlap(first: Box, second: Box) -> float:
    shared = first.within(second).area
    return shared / (first.area + second.area - shared)


def box_in(row: dict[str, str], prefix: str = "") -> Box:
    left, top, width, height = (int(row[prefix + name]) for name in "xywh")
    return Box(top, left, top + height, left + width)


def generated(pairs: int = 100) -> None:
    for one_block in (True, False):
        verdicts, orders = Counter(), Counter()
        for seed in range(pairs):
            with suppress(cq.RegistrationError):  # counts as wrong
                way = (-1) ** seed
                found = cq.prints.compare_impressions(
                    *two_prints(one_block, np.random.default_rng([7, seed, one_block]))[::way]
                )
                verdicts[found.same_block == one_block] += 1
                orders[{"first": way, "second": -way, "undecided": 0}[found.earlier]] += 1
        print(
            f"{'One block' if one_block else 'Copies'}: {verdicts[True]} of {pairs} right",
            f"; order {orders[1]} right, {orders[-1]} wrong" * one_block,
        )


def unworn(pairs: int = 40) -> None:
    ordered = 0
    for seed in range(pairs):
        rng = np.random.default_rng([8, seed])
        block = cut_block(draw_design((350, 330), rng), 0.3, rng)
        scans = (scan(pull_impression(block, rng), rng, rng.random()) for _ in range(2))
        ordered += cq.prints.compare_impressions(*scans).earlier != "undecided"
    print(f"No wear between them: {ordered} of {pairs} ordered")


def cordel(folder: Path) -> None:
    boxes, right, reported = read_table(folder / "boxes.tsv"), 0, 0
    for page in sorted((folder / "pages").iterdir()):
        found = [Box(*box) for box in cq.prints.find_illustrations(page)]
        hits = sum(any(overlap(box_in(row), box) >= 0.5 for box in found) for row in boxes if row["page"] == page.name)
        right += hits
        reported += hits if page.name in _UNBOXED else len(found)
    print(f"Cordel: {right} of {len(boxes)} illustrations found, among {reported} reported")
    census = cq.prints.take_census(folder / "crops", cropped_already=True, subjects=False)
    crops = {one.page.stem: one for one in census.illustrations}
    pairs = [row for row in read_table(folder / "similar_pairs.tsv") if "error" not in row["model_labelled_note"]]
    for name in ("motif", "block"):
        apart = [row["a"] for row in pairs if getattr(crops[row["a"]], name) != getattr(crops[row["b"]], name)]
        largest = max(Counter(getattr(one, name) for one in crops.values()).values())
        print(f"{len(pairs) - len(apart)} of {len(pairs)} pairs share a {name}, not {apart}; largest {largest}")
    years = {row["id"]: int(row["date"]) for row in boxes if row["date"].isdigit()}
    print("Wear against the years:", wear_against([(crops[name], year) for name, year in years.items()]))


def wear_against(dated: list[tuple[Illustration, int]]) -> dict[str, int]:
    orders = Counter()
    for (one, year), (other, other_year) in combinations(dated, 2):
        if one.block == other.block and year != other_year:
            sign = np.sign((one.state - other.state) * (year - other_year)) if one.state and other.state else 0
            orders[{1: "agree", -1: "disagree", 0: "undecided"}[sign]] += 1
    return dict(orders)


def chapbooks(folder: Path) -> None:
    census = cq.prints.take_census(folder / "pages", subjects=False)
    rows = read_table(folder / "pages.tsv")
    cuts = [
        max(
            (one for one in census.illustrations if one.page.name == row["page"]),
            key=lambda one: overlap(one.box, box_in(row, "auto_")),
        )
        for row in rows
    ]
    links = Counter()
    for (row, cut), (other_row, other) in combinations(zip(rows, cuts, strict=True), 2):
        links[row["auto_design_group"] == other_row["auto_design_group"], cut.motif == other.motif] += 1
    orders = wear_against(
        [(cut, int(row["catalogue_year"])) for row, cut in zip(rows, cuts, strict=True) if row["catalogue_year"]]
    )
    score = 2 * links[True, True] / (2 * links[True, True] + links[True, False] + links[False, True])
    print(f"Chapbooks: {census} Pairwise F1 {score:.3f}. Wear against the years: {orders}")


if __name__ == "__main__":
    if data := data_folder(__doc__):
        cordel(data / "prints/cordel")
        chapbooks(data / "prints/chapbooks")
    else:
        generated()
        unworn()
