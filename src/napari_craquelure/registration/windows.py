from types import SimpleNamespace as Survey

from napari_craquelure.registration.refine.blocks import match_blocks


def survey(*arguments):
    found = match_blocks(*arguments)
    sure, tried = found.level.is_sure(found.matches), int(found.windows.is_filled.sum())
    return Survey(matches=found.matches, is_sure=sure, windows=tried, spacing=found.level.spacing)
