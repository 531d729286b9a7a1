"""An examination's folder. The manifest is replaced in one step, and the files that it names never change."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from napari_craquelure.errors import FileError
from napari_craquelure.examination.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from napari_craquelure.examination.merging import merge
from napari_craquelure.io.files import make_folder, plain_name, reading, writing
from napari_craquelure.registration.record import load_registration, save_registration
from napari_craquelure.registration.result import Registration

_UNSAVED = ".unsaved"
_BASE = "base.json"
_LOCK = ".lock"
_PATIENCE_S = 10


class Store:
    """Holds the attachments in memory too, so that undo and other windows can't pull them away."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.registrations: dict[str, Registration] = {}
        self.labels: dict[str, np.ndarray] = {}
        self._draft = folder / _UNSAVED / secrets.token_hex(6)
        self._drafted: set[str] = set()
        self._held: dict[Path, BaseFileLock] = {}  # drafts; the system frees their locks if the program dies

    def attach_registration(self, name: str, result: Registration) -> str:
        file = f"registrations/{_unique(name)}.json"
        self.registrations[file] = result
        return file

    def attach_labels(self, name: str, labels: np.ndarray) -> str:
        file = f"drawings/{_unique(name)}.npz"
        self.labels[file] = labels
        return file

    def read(self, folder: Path | None = None) -> Manifest:
        folder = folder or self.folder
        manifest = read_manifest(folder / MANIFEST)
        for file in manifest.attachments - {*self.registrations, *self.labels}:
            if file.endswith(".json"):
                self.registrations[file] = load_registration(folder / file)
            else:
                with reading(folder / file, "painted labels") as path, np.load(path) as arrays:
                    self.labels[file] = arrays["labels"]
        return manifest

    def write(self, folder: Path, manifest: Manifest) -> None:
        for file in manifest.attachments:
            if not (path := folder / file).exists():
                make_folder(path.parent)
                if file in self.registrations:
                    save_registration(path, self.registrations[file])
                else:
                    with writing(path) as draft, draft.open("wb") as stream:
                        np.savez_compressed(stream, labels=self.labels[file])
        write_manifest(folder / MANIFEST, manifest)

    def save(self, base: Manifest, ours: Manifest) -> Manifest:
        """Write our changes to `base` along with any that others have saved since, and give the result."""
        with self._locked():
            theirs = self.read() if (self.folder / MANIFEST).exists() else base
            merged = merge(base, ours, theirs)
            self.write(self.folder, merged)
            for file in theirs.attachments - merged.attachments:
                with suppress(OSError):
                    (self.folder / file).unlink()
        return merged

    def keep_draft(self, base: Manifest, ours: Manifest) -> None:
        if not self._claim(make_folder(self._draft)):
            raise FileError(f"Can't keep unsaved work in {self.folder}.")
        write_manifest(self._draft / _BASE, base)
        self.write(self._draft, ours)
        # Painting makes new labels every second, and undo doesn't go back to them.
        for file in self._drafted - ours.attachments - base.attachments:
            self.labels.pop(file, None)
            with suppress(OSError):
                (self._draft / file).unlink()
        self._drafted = ours.attachments

    def take_drafts(self, take: Callable[[Manifest, Manifest], None]) -> None:
        """Hand over what each window that died had saved, and what it had made of that. Its draft is then ours."""
        for path in sorted(self.folder.glob(f"{_UNSAVED}/*/{MANIFEST}")):
            if path.parent not in self._held and self._claim(path.parent):
                try:
                    take(read_manifest(path.with_name(_BASE)), self.read(path.parent))
                except FileError as error:
                    self._held.pop(path.parent).release()
                    raise FileError(f"Unsaved work in {path.parent} can't be taken in, and stays there.") from error

    def release_drafts(self) -> list[Path]:
        drafts = list(self._held)
        for draft in drafts:
            self._held.pop(draft).release()
        return drafts

    def drop_drafts(self) -> None:
        for draft in self.release_drafts():
            shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            self._draft.parent.rmdir()

    def _claim(self, draft: Path) -> bool:
        if draft not in self._held:
            lock = FileLock(draft / _LOCK, blocking=False, thread_local=False)
            with suppress(OSError):
                lock.acquire()
                self._held[draft] = lock
        return draft in self._held

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(make_folder(self.folder) / _LOCK, timeout=_PATIENCE_S):
                yield
        except Timeout as error:
            raise FileError("Another window is still saving this examination. Try again.") from error
        except OSError as error:
            raise FileError(f"Can't save in {self.folder}: {error.strerror}.") from error


def _unique(name: str) -> str:
    return f"{plain_name(name)[:40]}-{secrets.token_hex(4)}"
