"""Progressive colour transfer, after He, Liao, Chen, Yuan and Sander (2019)."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from napari_craquelure.colour.backbone import LEVELS, Backbone
from napari_craquelure.colour.choices import Method
from napari_craquelure.colour.guides import Guidance, RelatedWork, SameObject
from napari_craquelure.colour.local_model import LocalModel, solve
from napari_craquelure.colour.palette import Palette, from_lab
from napari_craquelure.colour.recolouring import Recoloured, check_strength, recoloured
from napari_craquelure.errors import CraquelureError, RegistrationError
from napari_craquelure.imaging.preview import resized
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.result import Registration

_WELL_COVERED = 0.6  # of the source
_OUTLIER = 3.0  # times the median miss


def transfer(
    source: ImageLike,
    reference: ImageLike,
    method: Method = "automatic",
    *,
    strength: float = 1.0,
    completeness: float = 2.0,
    source_mask: ImageLike | None = None,
    reference_mask: ImageLike | None = None,
    model_folder: PathLike | None = None,
    progress: Progress = silent,
) -> Recoloured:
    """The source, in the colours that the reference has for the same things. Nothing is drawn until it is used.

    "automatic" takes "same object" if the two register at once, and "related work" if not. More `completeness` brings
    in more of the reference's colours, and 0 only those of the best matches. What is nonzero in a mask is left
    unchanged in the source, and not used in the reference.
    """
    if method not in get_args(Method):
        raise CraquelureError(f"The method must be one of: {', '.join(get_args(Method))}.")
    if not 0 <= completeness <= 100:
        raise CraquelureError("The completeness must lie between 0 and 100.")
    check_strength(strength)
    progress(0, "Reading the images")
    masks = [None if mask is None else as_image(mask) for mask in (source_mask, reference_mask)]
    ours, theirs = (
        Palette.of(as_image(source), masks[0], "source"),
        Palette.of(as_image(reference), masks[1], "reference"),
    )
    model, extras = LocalModel.overall(ours.lab[ours.used], theirs.lab[theirs.used]), {}
    if method != "global":
        registration = (
            None if method == "related work" else _registered(ours, theirs, method, part(progress, 0.05, 0.2))
        )
        guide: Callable[[int, np.ndarray], Guidance]
        if registration:
            method, guide = "same object", SameObject(ours, theirs, registration)
        else:
            backbone = Backbone.load(model_folder, part(progress, 0.2, 0.3))
            method, guide = "related work", RelatedWork(ours, theirs, backbone, completeness)
        model, last = _progressive(ours, guide, model, part(progress, 0.3, 1))
        extras = {
            "guidance": np.rint(255 * from_lab(last.lab)).astype(np.uint8),
            "confidence": last.odds / (1 + last.odds),
        }
    result = recoloured(ours, model, masks[0]).at_strength(strength)
    sources = tuple(path for image in (ours.image, theirs.image, *masks) if image for path in image.sources)
    return replace(result, method=method, sources=sources, **extras)


def _registered(source: Palette, reference: Palette, method: Method, progress: Progress) -> Registration | None:
    try:
        result = Registrar(source.image).register(reference.image, progress=progress, thorough=method == "same object")
    except RegistrationError:
        if method == "same object":
            raise
        return None
    covered = result.quality.coverage * result.overlap.area / result.reference.box.area
    return result if method == "same object" or covered > _WELL_COVERED else None


def _progressive(
    source: Palette, guide: Callable[[int, np.ndarray], Guidance], overall: LocalModel, progress: Progress
) -> tuple[LocalModel, Guidance]:
    """Each level solves for the whole change again, from the source itself, so that errors don't add up."""
    model, so_far = overall, overall(source.lab)
    for level in reversed(range(LEVELS)):
        progress(
            0.6**level - 0.6 ** (LEVELS - 1) * (level > 0), f"Matching colours, level {LEVELS - level} of {LEVELS}"
        )
        guidance = guide(level, so_far)
        size, odds = guidance.odds.shape, guidance.odds
        small = resized(source.lab, size)
        if level < LEVELS - 1:
            # What the coarser levels found stands against a spot that suddenly asks for something else.
            misses = np.linalg.norm(resized(so_far, size) - guidance.lab, axis=2)
            odds = odds / (1 + (misses / (_OUTLIER * np.median(misses[odds > 0]) + 0.01)) ** 2) ** 2
        solved = solve(small, guidance.lab, 2**level * odds, guidance.kinds, model)
        model = solved.enlarged(small, source.lab) if level else solved
        so_far = model(source.lab)
    return model, guidance._replace(odds=odds)
