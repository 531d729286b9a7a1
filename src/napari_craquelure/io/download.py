"""An image from the web."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

import numpy as np

from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.files import reading
from napari_craquelure.io.images import read_image
from napari_craquelure.progress import Progress, silent

_LARGEST_BYTES, _PATIENCE_S = 200_000_000, 20


def is_url(text: object) -> bool:
    return isinstance(text, str) and text.lower().startswith(("http://", "https://"))


def download_image(url: str, progress: Progress = silent) -> Image:
    request = Request(url, headers={"User-Agent": "napari-craquelure"})
    with reading(url, "an image"), TemporaryDirectory() as folder, urlopen(request, timeout=_PATIENCE_S) as response:
        with (path := Path(folder, "the download")).open("wb") as file:
            while block := response.read1(2**20):
                progress(0, "Downloading")
                file.write(block)
                if file.tell() > _LARGEST_BYTES:
                    raise ValueError(f"it is larger than {_LARGEST_BYTES // 10**6} MB")
        image = read_image(path)
        has_data = image.has_data and Image((np.array(image.has_data),))
        name = PurePosixPath(unquote(urlsplit(url).path)).stem
        return derive(image, [np.array(image)], name=name, has_data=has_data, sources=(), stamps=())
