"""Pretrained models, which are downloaded from Hugging Face the first time that they are needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from napari_craquelure.errors import Cancelled, FileError
from napari_craquelure.io.files import PathLike
from napari_craquelure.progress import Progress

_FILE = "model.safetensors"


@dataclass(frozen=True)
class HubModel:
    title: str  # for messages: "subject model"
    repository: str
    revision: str  # a commit, so that the same images always give the same result
    megabytes: int

    def fetch(self, folder: PathLike | None, progress: Progress) -> Path:
        """The file of weights: in a folder that the user chose, or else in the cache, downloaded if need be."""
        if folder is not None:
            return Path(folder, _FILE)
        if isinstance(cached := try_to_load_from_cache(self.repository, _FILE, revision=self.revision), str):
            return Path(cached)
        bar = _reporting_bar(progress, f"Downloading the {self.title}, once ({self.megabytes} MB)")
        try:
            return Path(hf_hub_download(self.repository, _FILE, revision=self.revision, token=False, tqdm_class=bar))
        except Cancelled:
            raise
        except Exception as error:  # the kinds differ between the client's versions
            raise FileError(
                f"The {self.title} is missing, and can't be downloaded. Go online once, or fetch {_FILE} from "
                f"huggingface.co/{self.repository} on another computer and choose its folder."
            ) from error


def _reporting_bar(progress: Progress, activity: str) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any):
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(self.n / self.total if self.total else 0, activity)

    return Bar
