from napari_craquelure.plugin.layers.quality import show_quality as show_quality
from napari_craquelure.plugin.layers.results import show as show
