"""Colour transfer beside Reinhard's: python -m benchmarks.colour [--data FOLDER]"""

import time
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.measure import data_folder
from benchmarks.subjects import colour_errors, discoloured, shuffled, turned, varnished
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


def halves(name: str, before: np.ndarray, after: np.ndarray) -> None:
    """The other half is a related work in the same light."""
    axis = int(after.shape[1] > after.shape[0])
    reference, truth = np.array_split(after, 2, axis)
    source = np.array_split(before, 2, axis)[1]
    clean, dirty = (
        colour_errors(cq.colour.transfer(one, reference, "related work"), truth).mean() for one in (truth, source)
    )
    print(
        f"{name}, from its other half: clean moves by {clean:.1f}; "
        f"varnished goes from {colour_errors(source, truth).mean():.1f} to {dirty:.1f}"
    )


def windows(name: str, before: np.ndarray, after: np.ndarray, rng: np.random.Generator) -> None:
    """A window of a fifth of each side, in four random places."""
    errors, size = [], np.array(before.shape[:2])
    for corner in rng.integers(size // 20, 0.75 * size, (4, 2)):
        window = np.zeros(size, bool)
        window[tuple(map(slice, corner, corner + size // 5, strict=True))] = True
        photograph = np.where(window[..., None], after, before)
        previews = (cq.colour.preview_cleaning(photograph, window, earlier) for earlier in (None, turned(before, 3)))
        errors.append([colour_errors(one, after)[~window].mean() for one in (photograph, *previews)])
    print(
        name
        + ", from a window: {:.1f} becomes {:.1f}, or with the earlier photograph {:.1f}".format(*np.mean(errors, 0))
    )


def treated(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Aligned photographs from before and after a real treatment, without their surroundings."""
    images = [cq.read_image(folder / name) for name in ("before.jpg", "vis.jpg")]
    before, after = (preview(image, fitted(image.size, 700)) for image in images)
    middle = tuple(slice(side // 6, -side // 6) for side in after.shape[:2])
    return np.asarray(cq.warp(before, cq.register(after, before)))[middle], after[middle]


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
        generator = np.random.default_rng(12)
        for painting in ("icon-cave", "icon-temple", "icon-kazan", "paris-street", "lady-oval"):
            pair = treated(data / "field" / painting)
            halves(f"{painting}, really treated", *pair)
            windows(f"{painting}, really treated", *pair, generator)
        for painting in ("icon-hodegetria", "icon-demetrios", "lady-oval", "fitz-3868", "paysage", "turban"):
            image = cq.read_image(data / "field" / painting / "vis.jpg")
            clean = preview(image, fitted(image.size, 700))
            halves(painting, varnished(clean), clean)
            windows(painting, varnished(clean), clean, generator)
