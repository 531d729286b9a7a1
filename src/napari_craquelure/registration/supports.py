"""An image without its cradle or its canvas, for a second try. The analyses are loaded only then."""

from napari_craquelure.imaging.image import Image


def without_cradle(image: Image) -> Image:
    """The image itself if it shows none."""
    from napari_craquelure.analysis.cradle import suppress_cradle

    if image.is_cube or image.labels:
        return image
    cleared = suppress_cradle(image)
    return image if cleared.removed is None else cleared


def without_weave(image: Image) -> Image:
    """The image itself if it shows none."""
    from napari_craquelure.analysis.weave import suppress_weave

    if image.is_cube or image.labels:
        return image
    cleared = suppress_weave(image)
    return image if cleared.removed is None else cleared
