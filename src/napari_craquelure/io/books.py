"""The pages of books, which are PDF files and TIFFs with several pages."""

from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.dispatch import import_book_reader
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.folders import Survey, survey
from napari_craquelure.io.suffixes import PDF, READERS, format_of, page_of

_MOST_PAGES = 20_000


def survey_pages(source: PathLike) -> Survey:
    """Like `survey`, of a folder or of one book, but with a path for each page of a book. `read_image` takes those.

    >>> survey_pages("herbal.pdf").images[:2]
    [Path('herbal.pdf#page=1'), Path('herbal.pdf#page=2')]
    """
    source = Path(source)
    found = Survey(images=[source]) if source.is_file() else survey(source)
    books = [path for path in found.skipped if path.suffix.lower() == PDF and path.is_file()]
    pages = Survey(skipped={path: reason for path, reason in found.skipped.items() if path not in books})
    for path in sorted(found.images + books):
        try:
            pages.images += _pages(path)
        except FileError as error:
            pages.skipped[path] = str(error)
    if not pages.images:
        raise FileError(" ".join([f"There are no images in {source}.", *list(pages.skipped.values())[:1]]))
    return pages


def _pages(path: Path) -> list[Path]:
    if path.suffix.lower() not in (PDF, *READERS["tiff"]):
        return [path]
    with reading(path, "a book"):
        reader = import_book_reader(format_of(path))
        count = reader.page_count(path) if reader else 1
        if count > _MOST_PAGES:
            raise ValueError(f"it has more than {_MOST_PAGES} pages")
    return [page_of(path, number) for number in range(1, count + 1)] if count > 1 else [path]
