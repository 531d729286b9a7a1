"""How well, and how quickly, a collection is searched: python -m benchmarks.search FOLDER [--sizes 10000 120000]

The folder is laid out as docs/figures.md describes.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np

from benchmarks.measure import COMMAND, process, read_table
from napari_craquelure.collection import Collection
from napari_craquelure.collection.store import Entry, FileStamp, Store
from napari_craquelure.collection.vocabulary import CODE_BYTES, WORD_BYTES, decode, encode, words_of
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import SYMMETRIES, apply_symmetry, channel_order, symmetry_matrix
from napari_craquelure.progress import silent

_INDEXED = "pairs/*/vis.jpg", "vases/*/images/*", "vases/paestum/index/*", "prints/c*/pages/*"
_POSES = [pose for pose, (_, turns) in enumerate(SYMMETRIES) if turns % 2 == 0]
_SWAPPED_BYTES = 8


class Labels:
    def __init__(self, data: Path):
        self.data = data = data.resolve()
        getty = {data / "vases/getty/images" / row["file"]: row for row in read_table(data / "vases/getty/labels.tsv")}
        self.objects = {path: "getty " + row["object"] for path, row in getty.items()}
        self.objects |= {path: path.parent.name for path in data.glob("pairs/*/*")}
        self.objects |= {path: "paestum " + path.name.split("-")[1] for path in data.glob("vases/paestum/*/*")}
        whole = {row["object"] for row in getty.values() if row["caption"].endswith("side A")}
        strangers = "colour/he2019/in/*", "pairs/mmim*/*", "shapes/hands/images/*0.jpg"
        self.queries = {
            "infrared, UV and X-rays": [path for path in self.files("pairs/*/*") if path.stem in ("irr", "uv", "xr")],
            "other views of vases": self.files("vases/paestum/queries/*"),
            "details of vases": [
                path
                for path, row in getty.items()
                if "detail" in path.name and row["object"] in whole and "fragment" not in row["caption"]
            ],
            "unrelated": self.files(*strangers),
        }

    def files(self, *patterns: str) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.data.glob(pattern))


def index_real_images(labels: Labels, scratch: Path) -> Collection:
    for number, path in enumerate(path for path in labels.files(*_INDEXED) if "detail" not in path.name):
        (scratch / f"{number}{path.suffix}").symlink_to(path)
    start = time.perf_counter()
    collection = Collection.build(scratch, scratch / "index")
    print(f"Indexed {len(collection)} images at {len(collection) / (time.perf_counter() - start):.1f} a second")
    return collection


def report_accuracy(collection: Collection, labels: Labels, every: int = 1) -> None:
    for name, paths in labels.queries.items():
        tally = Counter[str]()
        for path in paths[::every]:
            hits = collection.search(path)
            are_right = [labels.objects.get(hit.path.resolve(), "") == labels.objects.get(path) for hit in hits]
            tally["right first" if any(are_right[:1]) else "wrong first" if hits else "no hit"] += 1
            tally["right and sure"] += any(are_right[:1]) and hits[0].sure
            tally["sure and wrong"] += sum(hit.sure > right for hit, right in zip(hits, are_right, strict=True))
        print(f"{len(paths[::every])} {name}: {dict(tally)}", flush=True)


def fillers(entries: list[Entry], rng: np.random.Generator) -> Iterator[Entry]:
    """Real images in four poses, over and over. Each time, a third of each code comes from another of its word."""
    posed = [_posed(entry, pose) for entry in entries for pose in _POSES]
    pool = np.vstack([entry.codes for entry in posed])
    pool = pool[np.argsort(words_of(pool), kind="stable")]
    counts = np.bincount(words_of(pool))
    starts = np.cumsum(counts) - counts
    for entry in cycle(posed):
        words = words_of(entry.codes)
        donors = pool.take(starts[words] + (rng.random(len(words)) * counts[words]).astype(int), axis=0)
        first = rng.integers(WORD_BYTES, CODE_BYTES - _SWAPPED_BYTES + 1)
        codes = entry.codes.copy()
        codes[:, first : first + _SWAPPED_BYTES] = donors[:, first : first + _SWAPPED_BYTES]
        yield entry._replace(codes=codes)


def _posed(entry: Entry, pose: int) -> Entry:
    signature = entry.signature()
    centres = np.array([signature.box(level).centre for level in range(8)])[entry.places[:, 0]]
    points = np.rint((entry.places[:, 1:] - centres) @ symmetry_matrix(pose).T + centres).clip(0)
    preview = apply_symmetry(pose, np.atleast_3d(signature.preview).transpose(2, 0, 1)).transpose(1, 2, 0).squeeze()
    descriptors = np.ascontiguousarray(decode(entry.codes)[:, channel_order(pose, DESCRIPTOR_SIZE)])
    jpeg = bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(preview), 80))
    return Entry(entry.size, jpeg, np.column_stack([entry.places[:, 0], points]).astype(int), encode(descriptors))


def fill(store: Store, filler: Iterator[Entry], size: int) -> None:
    for start in range(len(store.files()), size, 1000):
        entries = islice(filler, min(1000, size - start))
        store.add((FileStamp(f"filler{number}", 0, 0), entry) for number, entry in enumerate(entries, start))
    store.add_segments(silent)


def report_cost(index: Path, query: Path) -> None:
    start = time.perf_counter()
    collection = Collection(index)
    collection.finder()
    opening = time.perf_counter() - start
    whole, peak = process(COMMAND, "collection", "search", index, query)
    print(
        f"{len(collection)} images, {index.stat().st_size / 1e9:.1f} GB: opening takes {opening:.1f} s; "
        f"the whole command takes {whole:.1f} s and {peak:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[])
    parser.add_argument("--every", type=int, default=1, help="Use only one query in so many.")
    arguments = parser.parse_args()
    known = Labels(arguments.data)
    with TemporaryDirectory() as folder:
        real = index_real_images(known, Path(folder))
        unasked = [real.store.entry(one) for one, path in real.paths.items() if path.resolve() not in known.objects]
        more = fillers(unasked, np.random.default_rng(0))
        for size in [len(real), *arguments.sizes]:
            fill(real.store, more, size)
            report_cost(real.store.path, known.queries["infrared, UV and X-rays"][-1])
            report_accuracy(real, known, arguments.every)
