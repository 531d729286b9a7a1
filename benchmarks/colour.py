"""Colour transfer beside Reinhard's: python -m benchmarks.colour [--data FOLDER]"""

import time
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.measure import data_folder
from benchmarks.subjects import colour_errors, discoloured, shuffled, turned
from napari_craquelure.imaging.preview import fitted, preview


def undo(name: str, image: cq.Image, rng: np.random.Generator) -> None:
    truth = preview(image, fitted(image.size, 700))
    source, scratch = discoloured(truth, rng)
    for kind, reference in (("turned", turned(truth)), ("shuffled", shuffled(truth, rng))):
        start = time.perf_counter()
        errors = colour_errors(result := cq.colour.transfer(source, reference), truth)
        taken, quick = (
            time.perf_counter() - start,
            colour_errors(cq.colour.transfer(source, reference, "global"), truth),
        )
        print(
            f"{name}, {kind} ({result.method}, {taken:.1f} s): error {errors[~scratch].mean():.1f}, "
            f"{errors[~scratch].mean() / quick[~scratch].mean():.2f} of Reinhard's; "
            f"scratch contrast {errors[scratch].mean() / colour_errors(source, truth)[scratch].mean():.2f}"
        )


def beside_the_authors(folder: Path) -> None:
    for theirs in sorted(folder.glob("res/*_2.00.png")):
        pair, start = [folder / "in" / f"{name}.png" for name in theirs.name.split("_")[:2]], time.perf_counter()
        ours, quick = (
            colour_errors(cq.colour.transfer(*pair, method), cq.read_image(theirs)).mean()
            for method in ("automatic", "global")
        )
        print(f"{theirs.name}: {ours:.1f} from theirs, Reinhard's {quick:.1f}; {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    generator = np.random.default_rng(11)
    undo("generated", cq.sample_images()["visible"], generator)
    if data := data_folder(__doc__):
        for painting in ("alma-miniature", "cristo-de-malta", "gericault-dedreux", "cranach-thumb-fr001"):
            undo(painting, cq.read_image(data / "pairs" / painting / "vis.jpg"), generator)
        beside_the_authors(data / "colour/he2019")
