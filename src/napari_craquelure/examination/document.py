"""What makes an examination a document: changes that can be undone, saving, and a draft in case of a crash."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from pydantic import ValidationError

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.manifest import MANIFEST, Display, Drawing, Manifest, first_problem
from napari_craquelure.examination.merging import merge
from napari_craquelure.examination.store import Store


class Document:
    """Any thread may change it. Each change replaces `manifest`, and then calls the `listeners` in that thread."""

    def __init__(self, store: Store, manifest: Manifest):
        self.manifest = manifest
        self.listeners: list[Callable[[], object]] = []
        self.store = store
        self._saved = manifest
        self._past: list[Manifest] = []
        self._future: list[Manifest] = []
        self._editing = RLock()
        self._saving = RLock()
        self._depth = 0

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def is_modified(self) -> bool:
        """Whether there is unsaved work. How the images are displayed doesn't count."""
        return self.manifest.but(display=self._saved.display) != self._saved

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """Make the changes inside happen all or not at all, and be undone together."""
        with self._editing:
            before = self.manifest
            self._depth += 1
            try:
                yield
            except BaseException as error:
                self.manifest = before
                if isinstance(error, ValidationError):
                    raise CraquelureError(f"That can't be kept: {first_problem(error)}.") from error
                raise
            finally:
                self._depth -= 1
            if self._depth or self.manifest == before:
                return
            self._past.append(before)
            self._future.clear()
        self._announce()

    def put(self, table: str, key: str | int, value: Any) -> None:
        """Set one row of a table of the manifest, such as "views". None removes it."""
        with self.one_step():
            rows = getattr(self.manifest, table) | {key: value}
            self.manifest = self.manifest.but(**{table: {key: row for key, row in rows.items() if row is not None}})

    def set_display(self, **changes: Any) -> None:
        with self._editing:
            self.manifest = self.manifest.but(display=Display(**dict(self.manifest.display) | changes))

    def set_drawings(self, changes: dict[str, Drawing | None]) -> None:
        """None removes one. napari has its own undo for these layers, so ours leaves them alone."""
        with self._editing:
            drawings = self.manifest.drawings | changes
            self.manifest = self.manifest.but(drawings={name: one for name, one in drawings.items() if one})
        self._announce()

    def undo(self) -> bool:
        """Take back the latest change. False if there is none."""
        return self._step_history(self._past, self._future)

    def redo(self) -> bool:
        return self._step_history(self._future, self._past)

    def save(self) -> None:
        """Save in place, in one step. What another window has saved meanwhile is kept, and taken in."""
        with self._saving:
            ours = self.manifest
            saved = self.store.save(self._saved, ours)
            self._take_in(ours, saved)
            self._saved = saved
            self.store.drop_drafts()
        self._announce()

    def reload(self) -> None:
        """Take in what another window has saved, without saving."""
        with self._saving, self._editing:
            theirs = self.store.read()
            self.manifest = merge(self._saved, self.manifest, theirs).but(display=theirs.display)
            self._saved = theirs
            self._past.clear()
        self._announce()

    def save_display(self) -> None:
        """Only if that is all that has changed, and the folder has been saved before."""
        if self.manifest != self._saved and not self.is_modified and (self.folder / MANIFEST).exists():
            self.save()

    def keep_draft(self) -> None:
        """Put unsaved work where `recover` finds it after a crash."""
        with self._saving:
            if self.is_modified:
                self.store.keep_draft(self._saved, self.manifest)
            else:
                self.store.drop_drafts()

    def drop_draft(self) -> None:
        with self._saving:
            self.store.drop_drafts()

    def leave_draft(self) -> None:
        """For whoever opens the examination next."""
        with self._saving:
            self.keep_draft()
            self.store.release_drafts()

    def recover(self) -> bool:
        """Take in the unsaved work of windows that crashed, and say whether there was any."""
        before = self.manifest
        with self._saving:
            self.store.take_drafts(self._take_draft)
        return self.manifest != before

    def _take_draft(self, base: Manifest, draft: Manifest) -> None:
        with self.one_step():
            self.manifest = merge(base, draft, self.manifest)

    def _take_in(self, ours: Manifest, saved: Manifest) -> None:
        if saved != ours:
            with self._editing:
                self.manifest = merge(ours, self.manifest, saved)
                # Going back would now undo the other window's work too.
                self._past.clear()
                self._future.clear()

    def _step_history(self, source: list[Manifest], target: list[Manifest]) -> bool:
        with self._editing:
            if not source:
                return False
            target.append(self.manifest)
            self.manifest = source.pop().but(display=self.manifest.display, drawings=self.manifest.drawings)
        self._announce()
        return True

    def _announce(self) -> None:
        for listener in list(self.listeners):
            listener()
