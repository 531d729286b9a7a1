"""Make several registrations to one reference agree."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.loops.adjustment import adjust
from napari_craquelure.registration.loops.links import link_images
from napari_craquelure.registration.pins import pin
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.assessment import Estimate, assess

_PARTNERS = 3
_CELLS, _POINTS = 24, 48  # along the longer side: of the spline of a way round, and of the points that it is fitted to


def reconcile[Name](
    reference: ImageLike,
    images: Mapping[Name, ImageLike],
    results: Mapping[Name, Registration],
    *,
    partners: int = _PARTNERS,
    progress: Progress = silent,
) -> dict[Name, Registration]:
    """Check registrations to one reference against each other, and go by way of another image where that is surer.

    Where the way round by another image ends elsewhere, the image that disagrees with most others is corrected. If
    nothing says which is wrong, both get a doubt.

    Args:
        reference: The image that all were registered to.
        images: The moving images, under any names.
        results: Their registrations, under the same names. An image that has none is tried on the others.
        partners: How many others each image is compared with.
        progress: Is told the share done and the activity.

    >>> images = {"xray": "xray.tif", "uv": "uv.tif"}
    >>> results = {name: register("visible.tif", path) for name, path in images.items()}
    >>> results = reconcile("visible.tif", images, results)
    """
    reference = as_image(reference)
    opened = {name: as_image(image) for name, image in images.items()}
    for name, result in results.items():
        if name not in opened or (result.reference.size, result.moving.size) != (reference.size, opened[name].size):
            raise RegistrationError(f"The registration of {name} was not made from these images.")
    # Whoever asked for a plain model, or for no refining, gets just that.
    free = {name: one for name, one in results.items() if one.options.model == "spline" and one.options.refine}
    adjusted = adjust(free, link_images(opened, free, partners, part(progress, 0, 0.7)))
    adjusted = {name: pin(replace(one, pins=Matches.none()), one.pins) for name, one in adjusted.items()}
    guides = sorted(adjusted, key=lambda name: -adjusted[name].quality.coverage * adjusted[name].overlap.area)[
        :partners
    ]
    placed = {**results, **adjusted}
    for guide in guides if opened.keys() - placed.keys() else []:
        registrar = Registrar(opened[guide], adjusted[guide].options)
        for name in [name for name in opened if name not in placed]:
            progress(0.7, f"Trying {name} by way of {guide}")
            with suppress(RegistrationError):
                link = registrar.register(opened[name], thorough=False)
                placed[name] = _by_way_of(reference, opened[name], adjusted[guide], link)
    return placed


def _by_way_of(reference: Image, moving: Image, guide: Registration, link: Registration) -> Registration:
    """`link` has the guide's moving image as its reference."""
    on_guide = link.overlap.lattice(max(link.overlap.shape) / _POINTS).reshape(-1, 2)
    points = guide.moving_to_reference(on_guide)
    fit = fit_transform(
        Matches.between(points, link.reference_to_moving(on_guide), guide.coarser_pixel / 10),
        "spline",
        Box.around(points),
        _CELLS,
    )
    overlap = fit.transform.overlap(guide.reference.box, link.moving.box)
    if not overlap.area:
        raise RegistrationError("It lies outside the reference.")
    bound = BoundMap.over(overlap)
    on_guide = guide.reference_to_moving(bound.points)
    on_moving = link.reference_to_moving(on_guide)
    bound = bound.with_radii(np.hypot(guide.error_bound(bound.points), link.error_bound(on_guide) / guide.scale))
    bound = bound.on(guide.bound.is_painting(bound.points) & link.moving.box.contains(on_moving))
    bound = bound.widened(fit.transform.misses(Matches.between(bound.points, on_moving)), Cause.UNEVEN)
    matches = replace(
        link.matches,
        reference=guide.moving_to_reference(link.matches.reference),
        covariance=link.matches.covariance / guide.scale**2,
    )
    estimate = Estimate(
        fit.transform, bound, matches, link.residuals * link.coarser_pixel / guide.scale, np.ones(len(matches), bool)
    )
    doubts = [replace(doubt, place=None) for one in (guide, link) for doubt in one.quality.doubts]
    result = assess(reference, moving, estimate, doubts, link.options, link.weights)
    checked = f"Fine detail agrees by way of {guide.moving.name or 'another image'}."
    return replace(result, quality=replace(result.quality, checked=checked))
