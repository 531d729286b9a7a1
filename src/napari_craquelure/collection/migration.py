"""Bring an index up to date with the shipped weights and vocabulary, from its own previews."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from napari_craquelure.collection.schema import Extractor
from napari_craquelure.collection.signature import STORED, describe_preview
from napari_craquelure.collection.store import SAVED_TOGETHER, THREADS, Entry, Store
from napari_craquelure.collection.vocabulary import SHIPPED_VOCABULARY, encode
from napari_craquelure.errors import FileError
from napari_craquelure.features.weights import SHIPPED_WEIGHTS
from napari_craquelure.io.files import checksum, reading
from napari_craquelure.progress import Progress, part


@cache
def shipped_extractor() -> Extractor:
    return Extractor(checksum([SHIPPED_WEIGHTS]), checksum([SHIPPED_VOCABULARY]))


def migrate(store: Store, progress: Progress) -> None:
    """Describe the previews again, if another extractor described them.

    New keypoints are kept as drafts, which replace the old ones all at once. Work that is stopped goes on next time.
    """
    extractor = shipped_extractor()
    if store.extractor == extractor:
        return
    try:
        store.prepare_drafts(extractor)
    except FileError as error:
        raise FileError(
            f"{error} It was made by another version of napari-craquelure, and must be updated before it is searched. "
            "Copy it to a folder that you can write to, and open the copy."
        ) from error
    while not store.adopt_drafts(extractor):
        _write_drafts(store, extractor, part(progress, 0, 0.98))
    store.add_segments(part(progress, 0.98, 1))


def _write_drafts(store: Store, extractor: Extractor, progress: Progress) -> None:
    numbers = store.without_draft(extractor)
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(numbers), SAVED_TOGETHER):
            progress(start / len(numbers), f"Updating the index for this version: image {start + 1} of {len(numbers)}")
            batch = numbers[start : start + SAVED_TOGETHER]
            entries = list(pool.map(partial(_describe_again, store), batch))
            store.add_drafts(extractor, zip(batch, entries, strict=True))


def _describe_again(store: Store, number: int) -> Entry:
    entry = store.entry(number)
    with reading(store.path, "an index"):
        signature = describe_preview(entry.preview, STORED)
    return entry._replace(places=signature.places, codes=encode(signature.descriptors))
