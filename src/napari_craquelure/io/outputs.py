"""The rule for files whose names we choose: replace only what we made from the same inputs, and nobody has edited.

The proof is a receipt for each file, in a hidden folder beside it. Anything without one stays, and ours gets a number.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Any

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import (
    PathLike,
    checksum,
    drafting,
    make_folder,
    put_in_place,
    refuse_to_overwrite,
    writing,
)

RECEIPTS = ".napari-craquelure"
_VERSION = 1


@dataclass(frozen=True)
class Outputs:
    """Files or folders that belong together, under names that may be written."""

    paths: tuple[Path, ...]
    origin: str  # a digest of what they are made from

    @contextmanager
    def writing(self, recipe: str = "") -> Iterator[tuple[Path, ...]]:
        """Yield a draft for each path, with its name. Those that get written take their places together.

        `recipe` says how they were made, for `are_current`.
        """
        with drafting(self.paths[0]) as folder:
            drafts = tuple(folder / path.name for path in self.paths)
            yield drafts
            earlier = {path: self._own_digest(path) for path in self.paths if lexists(path)}
            if taken := [path for path, digest in earlier.items() if not digest]:
                raise FileError(f"{taken[0].name} was saved by somebody else meanwhile, and stays. Run this again.")
            written = {path: draft for path, draft in zip(self.paths, drafts, strict=True) if draft.exists()}
            # Receipts come first and cover both versions, so that a kill at any moment leaves each file provably ours.
            for path, draft in written.items():
                self._write_receipt(path, {"sha256": _digest(draft), "earlier": earlier.get(path), "recipe": recipe})
            for path, draft in written.items():
                put_in_place(draft, path)

    def are_current(self, recipe: str) -> bool:
        """Whether all are there, just as this recipe left them."""
        receipts = {path: _receipt(path) for path in self.paths}
        return all(
            receipt.get("recipe") == recipe and self._own_digest(path) == receipt.get("sha256", "")
            for path, receipt in receipts.items()
        )

    def are_replaceable(self) -> bool:
        return all(not lexists(path) or self._own_digest(path) for path in self.paths)

    def _own_digest(self, path: Path) -> str | None:
        """The file's digest, if we made it from the same inputs and it is as we left it."""
        receipt = _receipt(path)
        if receipt.get("origin") != self.origin or not path.exists():
            return None
        digest = _digest(path)
        return digest if digest in (receipt.get("sha256"), receipt.get("earlier")) else None

    def _write_receipt(self, path: Path, facts: dict[str, Any]) -> None:
        make_folder(path.parent / RECEIPTS)
        with writing(_receipt_path(path)) as draft:
            draft.write_text(json.dumps({"version": _VERSION, "origin": self.origin} | facts), "utf-8")


def claim(
    folder: PathLike, names: Sequence[str], made_from: Iterable[object], inputs: Iterable[Path] = (), ending: str = ""
) -> Outputs:
    """Places in a folder, which is made if need be, for outputs that the user did not name.

    Args:
        folder: Where they go.
        names: Their usual names. If any is taken, all get a number: summary_2.csv. Tell the user the `paths`.
        made_from: What says, as text, that the inputs are the same: their checksums, or the folder that was studied.
        inputs: Files that are being read, which stay even if we made them.
        ending: An end of each name's stem that the number goes before.

    >>> outputs = claim(folder, ["illustrations.csv", "gallery.html"], [checksum(pages)])
    >>> with outputs.writing() as (table, gallery):
    ...     write_rows(table, rows)
    ...     write_page(gallery, "gallery.html")
    """
    folder = make_folder(folder)
    inputs = list(inputs)
    origin = hashlib.sha256(json.dumps(list(map(str, made_from))).encode()).hexdigest()
    numbered = (tuple(folder / _numbered(name, number, ending) for name in names) for number in count(1))
    choices = (Outputs(paths, origin) for paths in numbered if not any(_is_input(path, inputs) for path in paths))
    return next(filter(Outputs.are_replaceable, choices))


def was_edited(path: Path) -> bool:
    """Whether a file that we made has been changed. Only one that is newer than its receipt is read."""
    receipt = _receipt(path)
    is_newer = bool(receipt) and path.stat().st_mtime_ns >= _receipt_path(path).stat().st_mtime_ns
    return is_newer and _digest(path) not in (receipt.get("sha256"), receipt.get("earlier"))


def _numbered(name: str, number: int, ending: str) -> str:
    path = Path(name)
    return name if number == 1 else f"{path.stem.removesuffix(ending)}_{number}{ending}{path.suffix}"


def _is_input(path: Path, inputs: list[Path]) -> bool:
    try:
        refuse_to_overwrite(path, inputs if lexists(path) else [])
    except FileError:
        return lexists(path)
    return False


def _digest(path: Path) -> str:
    """Of the content, and for a folder also of the names in it."""
    names = sorted(member.relative_to(path).as_posix() for member in path.rglob("*")) if path.is_dir() else []
    return hashlib.sha256(json.dumps([checksum([path]), names]).encode()).hexdigest()


def _receipt_path(path: Path) -> Path:
    return path.parent / RECEIPTS / f"{path.name}.receipt"


def _receipt(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        receipt = json.loads(_receipt_path(path).read_bytes())
        if isinstance(receipt, dict) and receipt.get("version") == _VERSION:
            return receipt
    return {}
