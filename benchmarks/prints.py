"""Register later impressions of a woodcut to the earliest, beside SIFT, and count those whose ink then agrees."""

from collections import Counter
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import typer

import napari_craquelure as cq
from benchmarks.measure import read_table
from napari_craquelure.evaluation.sift import register_with_sift
from napari_craquelure.imaging.image import Image
from napari_craquelure.render.resample import resample


def main(data: Path, each: int = 1) -> None:
    """`data` holds pages/ and pages.tsv, which gives each page's year, design and the box of its woodcut."""
    rows = sorted(read_table(data / "pages.tsv"), key=lambda row: (row["auto_design_group"], row["catalogue_year"]))
    likeness: dict[str, list[float]] = {"napari-craquelure": [], "SIFT": []}
    verdicts: Counter[str] = Counter()

    def ours(*pair: np.ndarray):
        result = cq.register(*pair)
        verdicts[result.quality.verdict] += 1
        return result

    for _, impressions in groupby(rows, key=lambda row: row["auto_design_group"]):
        first, *later = (woodcut(data, row) for row in impressions)
        for other in later[-each:]:
            for name, method in zip(likeness, (ours, register_with_sift), strict=True):
                try:
                    warped = resample(Image((other,)), method(first, other).reference_to_moving, [first.shape])
                    both = np.asarray(warped.has_data)
                    likeness[name].append(np.corrcoef(lines(first)[both], lines(np.asarray(warped))[both])[0, 1])
                except cq.RegistrationError:
                    likeness[name].append(0)
    for name, values in likeness.items():
        agreeing = f"{np.greater(values, 0.3).sum()} of {len(values)}"
        print(f"{name}: the lines correlate above 0.3 in {agreeing}, median {np.median(values):.2f}")
    print(dict(verdicts))


def woodcut(data: Path, row: dict[str, str]) -> np.ndarray:
    left, top, width, height = (int(row[f"auto_{key}"]) for key in "xywh")
    return cv2.imread(str(data / "pages" / row["page"]), cv2.IMREAD_GRAYSCALE)[top : top + height, left : left + width]


def lines(picture: np.ndarray) -> np.ndarray:
    return picture - cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 3)


if __name__ == "__main__":
    typer.run(main)
