"""An image from the web: a file, or the tiles of an IIIF image."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

import numpy as np

from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.files import reading
from napari_craquelure.io.iiif import join_tiles
from napari_craquelure.io.images import read_image
from napari_craquelure.io.suffixes import is_url as is_url
from napari_craquelure.progress import Progress, silent

_LARGEST_BYTES = 200_000_000
_TIMEOUT_S = 20
_INFORMATION = "/info.json"


def download_image(url: str, progress: Progress = silent) -> Image:
    """Tiles are asked for beside the address that answered, wherever its info.json says that they are."""
    with reading(url, "an image"), TemporaryDirectory() as folder:
        path = Path(folder, "the download")
        answered = urlsplit(_download(url, path, progress))
        with path.open("rb") as file:
            is_json = file.read(100).lstrip().startswith(b"{")
        if not is_json:
            return replace(_read_whole(path), name=PurePosixPath(unquote(urlsplit(url).path)).stem)
        service = answered.path.removesuffix(_INFORMATION).rstrip("/")

        def fetch(request: str) -> Image:
            _download(answered._replace(path=f"{service}/{request}").geturl(), path, silent)
            return _read_whole(path)

        return replace(join_tiles(path.read_bytes(), fetch, progress), name=PurePosixPath(unquote(service)).stem)


def _download(url: str, path: Path, progress: Progress) -> str:
    """Gives the address that answered."""
    request = Request(url, headers={"User-Agent": "napari-craquelure"})
    with urlopen(request, timeout=_TIMEOUT_S) as response, path.open("wb") as file:
        while block := response.read1(2**20):
            progress(0, "Downloading")
            file.write(block)
            if file.tell() > _LARGEST_BYTES:
                raise ValueError(f"it is larger than {_LARGEST_BYTES // 10**6} MB")
        return str(response.url)


def _read_whole(path: Path) -> Image:
    image = read_image(path)
    has_data = image.has_data and Image((np.array(image.has_data),))
    return derive(image, [np.array(image)], has_data=has_data, sources=(), stamps=())
