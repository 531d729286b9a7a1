from napari_craquelure.plugin.layers.apply import apply as apply
