"""How well, and how quickly, a collection is searched: python -m benchmarks.search [--data FOLDER] [--sizes 1000 10000]

The folder is laid out as docs/figures.md describes.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process, read_table, seconds
from benchmarks.subjects import picture, turned
from napari_craquelure.collection.store import Stamp, Store
from napari_craquelure.collection.vocabulary import decode, encode

_DISTINCT, _DISGUISES = 100, 2000


def accuracy(data: Path, scratch: Path) -> None:
    getty = {data / "vases/getty/images" / row["file"]: row for row in read_table(data / "vases/getty/labels.tsv")}
    objects = {path: row["object"] for path, row in getty.items()} | {
        path: path.parent.name for path in data.glob("pairs/*/*")
    }
    whole = {row["object"] for row in getty.values() if row["caption"].endswith("side A")}
    details = [
        path
        for path, row in getty.items()
        if "detail" in path.name and row["object"] in whole and "fragment" not in row["caption"]
    ]
    indexed = [
        path for pattern in ("pairs/*/vis.jpg", "vases/*/images/*", "prints/*/pages/*") for path in data.glob(pattern)
    ]
    for number, path in enumerate(path for path in sorted(indexed) if "detail" not in path.name):
        (scratch / f"{number}{path.suffix}").symlink_to(path.resolve())
    start = time.perf_counter()
    collection = cq.collection.Collection.build(scratch, scratch / "index")
    print(f"Indexed {len(collection)} images at {len(collection) / (time.perf_counter() - start):.1f} a second")
    objects = {path.resolve(): name for path, name in objects.items()}
    queries = {
        "infrared, UV and X-rays": [path for path in data.glob("pairs/*/*") if path.stem in ("irr", "uv", "xr")],
        "details of vases": details,
        "unrelated": [
            *data.glob("colour/he2019/in/*"),
            *data.glob("pairs/mmim*/*"),
            *data.glob("shapes/hands/images/*0.jpg"),
        ],
    }
    for name, paths in queries.items():
        firsts = [
            next((objects.get(hit.path.resolve(), "") for hit in collection.search(path)), None) for path in paths
        ]
        right = sum(
            first is not None and first == objects.get(path.resolve())
            for first, path in zip(firsts, paths, strict=True)
        )
        print(f"{name}: {right} of {len(paths)} right, {firsts.count(None)} with no match")


def growth(sizes: list[int], scratch: Path) -> None:
    """A few generated pictures are indexed. The rest are those, with their descriptors' channels shuffled."""
    for seed in range(_DISTINCT):
        cq.write_image(scratch / f"{seed}.jpg", picture(seed, (600, 800), 14))
    store, rng = Store(scratch / "index"), np.random.default_rng(0)
    entries = [store.entry(number) for number in cq.collection.Collection.build(scratch, store.path).paths]
    queries = [turned(picture(seed, (600, 800), 14))[100:400, 200:600] for seed in (0, 1, 2, _DISTINCT)]
    cq.write_image(scratch / "query.png", queries[0])
    disguised = [
        entry._replace(codes=encode(np.ascontiguousarray(decode(entry.codes)[:, rng.permutation(96)])))
        for entry in entries * (min(max(sizes), _DISGUISES) // _DISTINCT)
    ]
    for start, size in zip([_DISTINCT, *sizes], sizes, strict=False):
        store.add((Stamp(f"filler{number}", 0, 0), disguised[number % len(disguised)]) for number in range(start, size))
        collection = cq.collection.Collection(store.path)
        found = sum(collection.search(query)[0].path.stem == str(seed) for seed, query in enumerate(queries[:3]))
        times = [seconds(lambda query=query, opened=collection: opened.search(query), 2) for query in queries]
        del collection
        cold, peak = process(COMMAND, "collection", "search", store.path, scratch / "query.png", "--count", 1)
        print(
            f"{size} images, {store.path.stat().st_size / 1e9:.1f} GB: {found} of 3 found, in {max(times[:3]):.2f} s; "
            f"no match in {times[3]:.2f} s; the command takes {cold:.1f} s and {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        accuracy(arguments.data, Path(folder)) if arguments.data else growth(arguments.sizes, Path(folder))
