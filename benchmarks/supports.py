"""Generated canvases and cradles, as the absorbance that they add to an X-ray."""

import numpy as np

from napari_craquelure.imaging.tiles import Box


def canvas(box: Box, periods: tuple[float, float] = (8, 10), degrees: float = 2) -> np.ndarray:
    """A plain weave with cusped threads, from about -1 to 1."""
    rows, columns = np.float32(np.mgrid[box.slices])
    cosine, sine = np.float32([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    down = (cosine * rows - sine * columns) / periods[0]
    across = (sine * rows + cosine * columns) / periods[1]
    weft = np.cos(2 * np.pi * (down + 0.6 * np.sin(across / 9)))
    warp = np.cos(2 * np.pi * (across + 0.4 * np.sin(down / 11)))
    return 0.45 * weft + 0.35 * warp + 0.2 * weft * warp


def cradle(box: Box, size: tuple[int, int], degrees: float = 1) -> np.ndarray:
    """Five fixed members of 1, and two of 0.7 that slide through slots in them."""
    rows, columns = np.float32(np.mgrid[box.slices])
    tilt = np.float32(np.tan(np.radians(degrees)))
    fixed = _bars(columns + tilt * (rows - size[0] / 2), size[1], 5, 0.45)
    sliding = _bars(rows - tilt * (columns - size[1] / 2), size[0], 2, 0.14)
    return fixed + sliding * (0.7 - 0.6 * fixed)


def film(absorbance: np.ndarray) -> np.ndarray:
    """Sixteen-bit tones, which saturate in the highlights."""
    return np.uint16(65535 * np.tanh(1.3 * absorbance.clip(0)))


def _bars(places: np.ndarray, length: int, count: int, share: float) -> np.ndarray:
    pitch = length / count
    inside = share * pitch / 2 - np.abs(places % pitch - pitch / 2)
    return (0.5 + inside / max(2, length / 400)).clip(0, 1)
