"""One painting's images, scale and findings."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.examination import originals
from napari_craquelure.examination.aligned import AlignedImages
from napari_craquelure.examination.finding_files import write_csv, write_geojson
from napari_craquelure.examination.findings import Finding, Total, distance_bound
from napari_craquelure.examination.images import take_image
from napari_craquelure.examination.manifest import MANIFEST, FindingEntry, Form, Manifest
from napari_craquelure.examination.naming import with_category
from napari_craquelure.examination.regions import region_of, rings_of, stroke, trace_mask
from napari_craquelure.examination.results_folder import manifest_from, paintings_in
from napari_craquelure.examination.store import Store
from napari_craquelure.io.files import PathLike, check_destination, make_folder, plain_name, writing
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent


class Examination(AlignedImages):
    """A folder that keeps one painting's registrations, scale and findings. The image files are never changed.

    Points are (row, column) in the reference's pixels.

    >>> examination = Examination.create("portrait", "visible.tif")
    >>> examination.add("infrared.tif")
    >>> examination.set_scale((100, 100), (2500, 100), mm=480)
    >>> examination.add_finding([(10, 10), (10, 60), (60, 60)], category="loss").area_mm2
    50.0
    >>> examination.save()
    """

    @classmethod
    def create(cls, folder: PathLike, reference: ImageLike, name: str | None = None) -> Examination:
        """Start one in a folder, which is made if need be.

        Args:
            folder: It must not hold an examination yet.
            reference: The image that all others are aligned to: usually the file of the photograph.
            name: Of the reference. By default, its file's.

        >>> examination = cq.Examination.create("portrait", "visible.tif")
        """
        folder = Path(folder).resolve()
        if (folder / MANIFEST).exists():
            raise FileError(f"{folder.name} holds an examination already. Open it, or choose another folder.")
        image, path, entry = take_image(reference, folder, name=name)
        name = name or image.name
        examination = cls(Store(folder), Manifest(reference=name, images={name: entry}))
        examination._remember(entry.original, path, image)
        examination.save()
        return examination

    @classmethod
    def open(cls, folder: PathLike, *, painting: str | None = None, check: bool = True) -> Examination:
        """Open an examination, or a folder of results from a batch. Opening writes nothing there.

        Args:
            folder: The folder, or the examination.json in it.
            painting: Which reference, if a batch had several. `paintings_in` lists them.
            check: Raise `FileError` now if an original is missing or is not the one that was used. Otherwise that
                waits until the image is needed, so that you can `locate` it.

        >>> examination = cq.Examination.open("portrait")
        """
        folder = Path(folder).resolve()
        folder = folder.parent if folder.name == MANIFEST else folder
        store = Store(folder)
        examination = cls(store, store.read()) if (folder / MANIFEST).exists() else cls._from_results(folder, painting)
        for name in examination.names:
            if check and examination.entry(name).original.path:
                examination.path(name)
        return examination

    @staticmethod
    def paintings_in(folder: PathLike) -> list[str]:
        """The references of a folder of results, to pass to `open`. An examination's own folder gives none."""
        return [] if Path(folder, MANIFEST).exists() else list(paintings_in(Path(folder)))

    @classmethod
    def _from_results(cls, source: Path, painting: str | None) -> Examination:
        paintings = paintings_in(source)
        if not paintings:
            raise FileError(f"There is no examination in {source}.")
        if painting not in paintings and (painting or len(paintings) > 1):
            raise FileError(f"{source.name} has results for the references {', '.join(paintings)}. Choose one.")
        painting = painting or next(iter(paintings))
        store = Store(source if len(paintings) == 1 else source / f"{plain_name(painting)}_examination")
        if (store.folder / MANIFEST).exists():
            return cls(store, store.read())
        return cls(store, manifest_from(source, painting, paintings[painting], store))

    def pack(self, folder: PathLike, progress: Progress = silent) -> None:
        """Write a complete copy, with the originals and any unsaved work, into a new or empty folder.

        >>> examination.pack("portrait to send")
        """
        folder = Path(folder).resolve()
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise FileError(f"{folder.name} is not empty. Pack into a new folder.")
        manifest = self.manifest
        images = dict(manifest.images)
        store = Store(folder)
        store.labels = self.store.labels
        store.registrations = {
            file: replace(
                result, reference=replace(result.reference, files=()), moving=replace(result.moving, files=())
            )
            for file, result in self.store.registrations.items()
        }
        with writing(make_folder(folder.parent) / folder.name) as draft:
            draft.mkdir()
            for index, (name, entry) in enumerate(manifest.images.items()):
                progress(index / len(images), f"Copying {name}")
                if entry.original.path:
                    images[name] = entry.but(original=originals.copy_into(draft, entry.original, self.path(name)))
            store.write(draft, manifest.but(images=images))
            progress(1, "Packed")

    @property
    def findings(self) -> list[Finding]:
        return [self.finding(number) for number in sorted(self.manifest.findings)]

    @property
    def categories(self) -> dict[str, str]:
        """Each with its colour, such as "#ff4d4d"."""
        return dict(self.manifest.categories)

    @property
    def totals(self) -> dict[str, Total]:
        """For each category that has findings: their `count`, `area_mm2` and `length_mm`."""
        groups = defaultdict(list)
        for finding in self.findings:
            groups[finding.category].append(finding)
        return {category: Total.of(tuple(findings)) for category, findings in groups.items()}

    def finding(self, number: int) -> Finding:
        entry = self._finding_entry(number)
        bound = None
        if entry.end_image:
            ends = {entry.image: entry.rings[0][0], entry.end_image: entry.rings[0][-1]}
            ends.pop(self.reference_name, None)
            with suppress(CraquelureError):  # one of the images has been removed
                bound = distance_bound((self.registration(name), point) for name, point in ends.items())
        return Finding(number, **dict(entry), pixel_size_mm=self.pixel_size_mm, bound_px=bound)

    def add_finding(
        self,
        points: ArrayLike,
        category: str = "other",
        note: str = "",
        *,
        image: str | None = None,
        form: Form | None = None,
        end_image: str | None = None,
    ) -> Finding:
        """Record something that was seen.

        Args:
            points: (N, 2). One is a point, two are a line and more are an outline. A mask of booleans, of the
                reference's size, gives a painted area.
            category: A new one joins the list.
            note: Any text.
            image: The name of the image that it was seen in. By default, the reference.
            form: "line" keeps three or more points from being closed.
            end_image: Where a line's end was seen, if in another image. Its length then has an error bound.

        >>> examination.add_finding([(10, 10), (10, 60), (60, 60)], "loss", "Old fill", image="xray")
        """
        values = np.asarray(points)
        if values.dtype == bool and values.shape == self.entry(self.reference_name).size:
            return self.add_area(rings_of(trace_mask(values)), category, note, image=image)
        values = np.atleast_2d(values)
        forms: dict[int, Form] = {1: "point", 2: "line"}
        return self._add(form or forms.get(len(values), "outline"), [values], category, note, image, end_image)

    def add_area(self, rings: list[np.ndarray], category: str, note: str = "", *, image: str | None = None) -> Finding:
        """Record an area of several parts, or with holes: what an odd number of the (N, 2) rings go round."""
        return self._add("area", rings, category, note, image, None)

    def edit_finding(self, number: int, **changes: Any) -> None:
        """Change its `category`, `note`, `image` or `rings`.

        >>> examination.edit_finding(1, note="Filled in 1962")
        """
        with self.one_step():
            entry = self._finding_entry(number).but(**changes)
            self.manifest = with_category(self.manifest, entry.category)
            self.put("findings", number, entry)

    def paint(self, number: int, path: ArrayLike, radius: float, erase: bool = False) -> None:
        """Add a stroke of a round brush to an outline or an area, or take one away."""
        region = region_of(self._finding_entry(number).rings)
        brushed = stroke(path, radius)
        if rings := rings_of(region - brushed if erase else region | brushed):
            self.edit_finding(number, form="area", rings=rings)
        else:
            self.remove_finding(number)

    def remove_finding(self, number: int) -> None:
        self._finding_entry(number)
        self.put("findings", number, None)

    def set_category(self, name: str, colour: str | None = None) -> None:
        """Add a category, or give it another colour."""
        with self.one_step():
            self.manifest = with_category(self.manifest, name)
            self.put("categories", name, colour or self.manifest.categories[name])

    def rename_category(self, name: str, new_name: str) -> None:
        """With its findings. If the new name is in the list already, the two become one."""
        with self.one_step():
            listed = self.categories
            renamed = {new_name if key == name else key: colour for key, colour in listed.items()}
            if new_name in listed:
                renamed[new_name] = listed[new_name]
            self.manifest = self.manifest.but(categories=renamed)
            for number, entry in self.manifest.findings.items():
                if entry.category == name:
                    self.edit_finding(number, category=new_name)

    def remove_category(self, name: str) -> None:
        if name in self.totals:
            raise CraquelureError(f"There are findings of the category {name}. Give them another one first.")
        self.put("categories", name, None)

    def export_findings(self, path: PathLike) -> None:
        """Write them as a table (.csv) or with their shapes (.geojson).

        >>> examination.export_findings("findings.csv")
        """
        path = Path(path)
        check_destination(path, self.sources, (".csv", ".geojson"))
        if path.suffix.lower() == ".csv":
            write_csv(path, self.findings)
        else:
            write_geojson(path, self.findings, self.categories)

    def _add(
        self, form: Form, rings: Any, category: str, note: str, image: str | None, end_image: str | None
    ) -> Finding:
        image = image or self.reference_name
        for name in (image, end_image or image):
            self.entry(name)
        with self.one_step():
            number = max(self.manifest.findings, default=0) + 1
            words = {"category": category, "note": note, "image": image}
            entry = FindingEntry(form=form, rings=rings, end_image=None if end_image == image else end_image, **words)
            self.manifest = with_category(self.manifest, category)
            self.put("findings", number, entry)
        return self.finding(number)

    def _finding_entry(self, number: int) -> FindingEntry:
        if number not in self.manifest.findings:
            raise CraquelureError(f"There is no finding number {number}.")
        return self.manifest.findings[number]

    def __repr__(self) -> str:
        return f"<Examination in {self.folder}: {', '.join(self.names)}; {len(self.manifest.findings)} findings>"
