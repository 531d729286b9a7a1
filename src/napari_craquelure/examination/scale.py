"""The scale that an examination's files give, where a person has set none."""

from collections.abc import Sequence

from napari_craquelure.examination.manifest import Scale
from napari_craquelure.imaging.scale import Spacing, agreed_spacing


def scale_from_files(reference: Spacing | None, others: Sequence[tuple[str, Spacing, float]]) -> Scale | None:
    """`others` are names, spacings, and pixels for each of the reference's. If any two disagree, there is no scale."""
    claims = [("", reference)] if reference and reference.is_scale else []
    for name, spacing, zoom in others:
        agreed = agreed_spacing(reference, spacing, zoom)
        if agreed and agreed.is_scale:
            claims.append((f" of {name}" if spacing.physical else "", agreed))
        elif spacing.physical:
            return None
    if not claims or not all(agreed_spacing(claims[0][1], spacing, 1) for _, spacing in claims):
        return None
    witness, spacing = claims[0]
    return Scale(pixel_size_mm=spacing.mm, source=spacing.source + witness)
