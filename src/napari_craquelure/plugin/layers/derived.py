"""Layers that we make from a user's layer. Each has a role, and replaces the one that had that role before."""

from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_craquelure.plugin.layers.images import LayerData
from napari_craquelure.plugin.layers.placement import size_of

# Keys of a layer's metadata.
ROLE = "role"  # of a layer that we made: a new one in the same role, from the same source, replaces it
MADE_FROM = "made_from"
IS_PICTURE = "is_picture"  # it shows the painting, and may be chosen like any image
REGISTRATION = "registration"
WARPED = "warped"
IS_PROVISIONAL = "is_provisional"  # it shows a rough alignment, which is not a result
IS_ABOUT_RESULT = "is_about_result"  # it goes when its source is registered again


def remove_overlays(viewer: ViewerModel, source: Layer) -> None:
    for layer in derived_layers(viewer, source).values():
        if layer.metadata.get(IS_ABOUT_RESULT):
            viewer.layers.remove(layer)


def replace_layers(viewer: ViewerModel, source: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    """Add layers, each in the role that is its key, and remove those that had these roles for the same source."""
    earlier = derived_layers(viewer, source)
    added = []
    for role, (data, settings, kind) in layers.items():
        if role in earlier:
            viewer.layers.remove(earlier[role])
        layer = Layer.create(data, settings, kind)
        # With its own id, so that a copy that the user makes is not taken for ours.
        layer.metadata = layer.metadata | {ROLE: role, MADE_FROM: (source.unique_id, layer.unique_id)}
        added.append(viewer.add_layer(layer))
    return added


def derived_layers(viewer: ViewerModel, source: Layer) -> dict[str, Layer]:
    made = (layer for layer in viewer.layers if layer.metadata.get(MADE_FROM) == (source.unique_id, layer.unique_id))
    return {layer.metadata[ROLE]: layer for layer in made}


def is_picture(layer: Layer) -> bool:
    """An image, and not one of our overlays or maps."""
    return isinstance(layer, Image) and layer.metadata.get(IS_PICTURE, ROLE not in layer.metadata)


def in_line(viewer: ViewerModel) -> list[Layer]:
    """The pictures that seem registered: our results and others of their size, or else all of the first's size."""
    pictures = list(filter(is_picture, viewer.layers))
    results = [layer.metadata[REGISTRATION] for layer in pictures if REGISTRATION in layer.metadata]
    originals = {layer.metadata[MADE_FROM][0] for layer in pictures if {REGISTRATION, MADE_FROM} <= set(layer.metadata)}
    sizes = [result.reference.size for result in results] or [size_of(layer) for layer in pictures[:1]]
    return [
        layer
        for layer in pictures
        if ROLE in layer.metadata or (size_of(layer) in sizes and layer.unique_id not in originals)
    ]
