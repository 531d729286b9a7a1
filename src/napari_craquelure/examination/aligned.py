"""The registrations of an examination's images."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from napari_craquelure.errors import FileError, RegistrationError
from napari_craquelure.examination.guided import DIRECT_SHARE, GuidedRegistrar, NamedPreview
from napari_craquelure.examination.images import ImageSet
from napari_craquelure.examination.kinds import Kind
from napari_craquelure.examination.manifest import FindingEntry, Guides
from napari_craquelure.examination.scale import result_with_scale
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.resample import resample

_ROUNDING_PX = 0.01  # of going to an image and back


class AlignedImages(ImageSet):
    """The part of an `Examination` that registers its images."""

    @property
    def registered_names(self) -> list[str]:
        """Of the reference, and then of each image that has a registration."""
        return [self.reference_name, *(name for name in self.names if self.entry(name).registration)]

    def registration(self, name: str) -> Registration:
        """Of an image to the reference. Raises `RegistrationError` if it has none.

        >>> examination.registration("infrared").quality.verdict
        'good'
        """
        entry = self.entry(name)
        if entry.registration is None:
            raise RegistrationError(entry.refusal or f"{name} has not been registered.")
        result = self.store.registrations[entry.registration]
        located = replace(
            result,
            reference=replace(result.reference, files=self._files(self.reference_name)),
            moving=replace(result.moving, name=name, files=self._files(name)),
        )
        return result_with_scale(located, self.scale)

    def registered(self, name: str, resolution: Resolution = "reference") -> Image:
        """An image as it lies on the reference, lazily. With "moving" it keeps its own resolution, as in `warp`.

        >>> cq.write_image("xray_aligned.tif", examination.registered("xray", "moving"))
        """
        if name == self.reference_name:
            return self.reference
        result = self.registration(name)
        image = self.original(name)
        size, to_reference = output_grid(result, resolution)
        if not self.entry(name).is_warped:
            image = warp(image, result, resolution=resolution, interpolation=self.entry(name).interpolation)
        elif image.size != size:
            own = output_grid(result, "reference" if image.size == result.reference.size else "moving")[1]
            image = resample(image, partial(project, np.linalg.inv(own) @ to_reference), level_sizes(size))
        return self._scaled(replace(image, name=name), float(to_reference[0, 0]))

    def add(
        self,
        image: ImageLike,
        kind: Kind | None = None,
        *,
        name: str | None = None,
        options: Options | None = None,
        progress: Progress = silent,
    ) -> str:
        """Register an image, keep it, and give its name. If it is refused, nothing changes.

        Args:
            image: A file, which stays where it is. An `Image` or an array is written into the folder instead.
            kind: Such as "infrared" or "X-ray". By default it is guessed from the name.
            name: By default, the file's.
            options: The settings of the registration.
            progress: Is told the share done and the activity, and may raise `Cancelled`.

        >>> examination.add("infrared.tif")
        'infrared'
        """
        name = self.include(image, kind, name)
        try:
            if refusals := self.register([name], options, progress):
                raise RegistrationError(refusals[name])
        except BaseException:
            self.put("images", name, None)
            raise
        return name

    def register(
        self,
        names: Sequence[str],
        options: Options | None = None,
        progress: Progress = silent,
        by_landmarks: bool = False,
        preview: NamedPreview | None = None,
    ) -> dict[str, str]:
        """Register images, perhaps again, by their guides. Gives the reason for each one that is refused.

        With three or more images, all are then checked against each other, so one call for many is the quicker way.

        Args:
            names: Of images that have been added or included.
            options: The settings of each registration.
            progress: Is told the share done and the activity, and may raise `Cancelled`.
            by_landmarks: Fit each image's landmarks alone, and don't compare the images.
            preview: Is given each name with a rough registration, before that is refined; with None on a refusal.

        >>> refusals = examination.register([examination.include(path) for path in ("infrared.tif", "xray.tif")])
        """
        for name in names:
            self.check_movable(name)
        registrar = GuidedRegistrar(self.original(self.reference_name), self.entry(self.reference_name).guides, options)
        jobs = {name: (self.original(name), self.entry(name).guides) for name in names}
        keep = self.set_registration if by_landmarks else self._set_direct
        refusals = registrar.register_all(jobs, keep, part(progress, 0, DIRECT_SHARE), by_landmarks, preview)
        for name, refusal in refusals.items():
            self._change(name, refusal=refusal)
        if not by_landmarks:
            unplaced = [name for name in refusals if not self.entry(name).registration]
            self._reconcile(registrar, unplaced, part(progress, DIRECT_SHARE, 1))
        return {name: refusal for name, refusal in refusals.items() if self.entry(name).refusal}

    def check_movable(self, name: str) -> None:
        """Raises `RegistrationError` if this image can't be registered again."""
        if name == self.reference_name:
            raise RegistrationError(f"{name} is the reference, which stays as it is.")
        if self.entry(name).is_warped:
            raise RegistrationError(f"Only a registered copy of {name} is at hand. Point to its original first.")

    def set_registration(self, name: str, result: Registration) -> None:
        """Use a registration made elsewhere, as it is. What was found in this image moves with it."""
        entry = self.entry(name)
        reference = self.entry(self.reference_name)
        if (result.reference.size, result.moving.size) != (reference.size, entry.size):
            raise RegistrationError(f"That registration is for images of other sizes than {name} and the reference.")
        # With no paths, which would go stale and would travel with a packed copy.
        portable = replace(
            result,
            reference=replace(result.reference, files=(), stamps=(), checksum=reference.original.checksum),
            moving=replace(result.moving, files=(), stamps=(), checksum=entry.original.checksum),
        )
        self._use(name, self.store.attach_registration(name, portable), direct=None)

    def set_guides(self, name: str, guides: Guides) -> None:
        """They are used when the image is next registered."""
        self._change(name, guides=guides)

    def set_interpolation(self, name: str, interpolation: Interpolation) -> None:
        self._change(name, interpolation=interpolation)

    def _set_direct(self, name: str, result: Registration) -> None:
        with self.one_step():
            self.set_registration(name, result)
            self._change(name, direct=self.entry(name).registration)

    def _reconcile(self, registrar: GuidedRegistrar, unplaced: list[str], progress: Progress) -> None:
        entries = self.manifest.images
        images = {}
        for name in [name for name, entry in entries.items() if entry.direct or name in unplaced]:
            with suppress(FileError):
                images[name] = self.original(name)
        files = {name: file for name in images if (file := entries[name].direct)}
        direct = {name: self.store.registrations[file] for name, file in files.items()}
        results = registrar.reconcile(images, direct, progress)
        with self.one_step():
            for name, result in results.items():
                if name not in self.names or self.entry(name).registration != entries[name].registration:
                    continue  # the user has removed or pinned it meanwhile
                if result is not direct.get(name):
                    self.set_registration(name, result)
                    self._change(name, direct=files.get(name))
                elif entries[name].registration != files[name]:
                    self._use(name, files[name], direct=files[name])

    def _use(self, name: str, file: str, direct: str | None) -> None:
        result = self.store.registrations[file]
        with self.one_step():
            if earlier := self.store.registrations.get(self.entry(name).registration or ""):
                self._move_findings(
                    name, lambda points: result.moving_to_reference(earlier.reference_to_moving(points))
                )
            self._change(name, registration=file, direct=direct, refusal="")

    def _move_findings(self, name: str, move: Callable[[np.ndarray], np.ndarray]) -> None:
        findings = {number: _moved(finding, name, move) for number, finding in self.manifest.findings.items()}
        self.manifest = self.manifest.but(findings=findings)


def _moved(finding: FindingEntry, name: str, move: Callable[[np.ndarray], np.ndarray]) -> FindingEntry:
    if name not in (finding.image, finding.end_image):
        return finding
    rings = [np.array(ring) for ring in finding.rings]
    seen_here = slice(None)
    if finding.end_image:
        seen_here = slice(-1) if finding.image == name else slice(-1, None)
    for ring in rings:
        ring[seen_here] = move(ring[seen_here])
    has_moved = np.abs(np.concatenate(rings) - np.concatenate(finding.rings)).max() > _ROUNDING_PX
    return finding.but(rings=rings) if has_moved else finding
