"""Progressive colour transfer, after He, Liao, Chen, Yuan and Sander (2019)."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from napari_craquelure.colour.agreement import needed_share
from napari_craquelure.colour.backbone import LEVELS, Backbone
from napari_craquelure.colour.choices import Method
from napari_craquelure.colour.cielab import from_lab
from napari_craquelure.colour.full_resolution import Recoloured, apply_change, check_strength
from napari_craquelure.colour.guides import Guidance, RelatedWork, SameObject
from napari_craquelure.colour.local_model import LocalModel, solve
from napari_craquelure.colour.working_image import WorkingImage
from napari_craquelure.errors import CraquelureError, RegistrationError
from napari_craquelure.imaging.image import Image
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

    To preview a cleaning, use `preview_cleaning`: another work's colours say little about what a varnish hides.

    Args:
        source: The image to recolour.
        reference: The image that has the colours.
        method: "same object", "related work" or "global". "automatic" takes the first if the two register at once,
            beyond doubt and over most of the source, and else the second.
        strength: From 0, which changes nothing, to 1.
        completeness: For a related work. More brings in more of its colours, and 0 only those of the best matches.
        source_mask: Nonzero on what is to stay unchanged.
        reference_mask: Nonzero on what is not to be used.
        model_folder: Holds the model for related works, which is then not downloaded.
        progress: Is told how far the work is.

    >>> matched = transfer("campaign 1998.tif", "campaign 2024.tif")
    >>> matched.method, matched.doubt
    ('same object', '')
    """
    if method not in get_args(Method):
        raise CraquelureError(f"The method must be one of: {', '.join(get_args(Method))}.")
    if not 0 <= completeness <= 100:
        raise CraquelureError("The completeness must lie between 0 and 100.")
    check_strength(strength)
    progress(0, "Reading the images")
    masks = [None if mask is None else as_image(mask) for mask in (source_mask, reference_mask)]
    ours = WorkingImage.of(as_image(source), masks[0], "source")
    theirs = WorkingImage.of(as_image(reference), masks[1], "reference")
    model = LocalModel.reinhard(ours.lab[ours.used], theirs.lab[theirs.used])
    registration, doubt = _registered(ours.image, theirs.image, masks, method, part(progress, 0.05, 0.2))
    matching = part(progress, 0.3, 1)
    last = None
    if registration:
        method = "same object"
        model, last = _progressive(ours, SameObject(ours, theirs, registration), model, matching)
    elif method != "global":
        method = "related work"
        guide = RelatedWork(ours, theirs, Backbone.load(model_folder, part(progress, 0.2, 0.3)), completeness)
        model, last = _progressive(ours, guide, model, matching)
        share = max(guide.sameness, needed_share(ours, model(ours.lab), theirs))
        model = model.faded(share)
        if share == 0:
            doubt += " The colours of the two agree already, so nothing was changed."
    result = apply_change(ours, model, masks[:1], [theirs.image, masks[1]])
    if last:
        guidance = np.rint(255 * from_lab(last.lab)).astype(np.uint8)
        result = replace(result, guidance=guidance, confidence=last.odds / (1 + last.odds))
    return replace(result.at_strength(strength), method=method, doubt=doubt.strip())


def _registered(
    source: Image, reference: Image, masks: list[Image | None], method: Method, progress: Progress
) -> tuple[Registration | None, str]:
    """The registration to take the colours by, if any, and what the user should know about it."""
    if method not in ("automatic", "same object"):
        return None, ""
    is_asked_for = method == "same object"
    try:
        result = Registrar(source, mask=masks[0]).register(
            reference, masks[1], progress=progress, thorough=is_asked_for
        )
    except RegistrationError:
        if is_asked_for:
            raise
        return None, ""
    if not is_asked_for and result.overlap.area < _WELL_COVERED * result.reference.box.area:
        return None, 'A part of the two aligns. If the reference is a detail of the source, choose "same object".'
    if result.quality.verdict == "good":
        return result, ""
    if is_asked_for:
        return result, f"The two may not be aligned. {result.quality.reasons[0]}"
    return None, 'The two align, but not beyond doubt, as a copy would. If they are one object, choose "same object".'


def _progressive(
    source: WorkingImage, guide: Callable[[int, np.ndarray], Guidance], overall: LocalModel, progress: Progress
) -> tuple[LocalModel, Guidance]:
    """Each level solves for the whole change again, from the source itself, so that errors don't add up."""
    model = overall
    so_far = overall(source.lab)
    for level in reversed(range(LEVELS)):
        progress(0.6 ** (level + 1), f"Matching colours, level {LEVELS - level} of {LEVELS}")
        guidance = guide(level, so_far)
        size = guidance.odds.shape
        odds = guidance.odds
        small = resized(source.lab, size)
        if level < LEVELS - 1:
            # What the coarser levels found stands against a spot that suddenly asks for something else.
            misses = np.linalg.norm(resized(so_far, size) - guidance.lab, axis=2)
            odds = odds / (1 + (misses / (_OUTLIER * np.median(misses[odds > 0]) + 0.01)) ** 2) ** 2
        solved = solve(small, guidance.lab, 2**level * odds, guidance.semantics, model)
        model = solved.upsampled(small, source.lab) if level else solved
        so_far = model(source.lab)
    return model, guidance._replace(odds=odds)
