"""Which illustrations have a like subject, such as all the riders, although their designs differ."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage

from napari_craquelure.features.devices import infer
from napari_craquelure.imaging.preview import fitted, in_grey, preview, resized
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.prints.encoder import SIDE, WIDTH, Encoder, load_encoder
from napari_craquelure.progress import Progress, part, silent

_INK = 2  # percentiles of grey
_PAPER = 85
_SUBJECT_DISTANCE = 0.18  # the mean cosine distance between two groups, beyond which they stay apart


def subject_similarity(
    illustrations: Iterable[ImageLike], *, model: PathLike | None = None, progress: Progress = silent
) -> np.ndarray:
    """How alike the subjects of each two illustrations are: (N, N) cosines, where 1 is the same.

    Args:
        illustrations: Images or files, each of one illustration.
        model: A folder that holds the subject model. By default it is downloaded, once.
        progress: Is told how far the work is.

    >>> similarity = cq.prints.subject_similarity(["rider.png", "knight.png", "ship.png"])
    >>> similarity[0, 1] > similarity[0, 2]
    """
    sources = list(illustrations)
    encoder = load_encoder(model, part(progress, 0, 0.2))
    embeddings = np.empty((len(sources), WIDTH), np.float32)
    for index, source in enumerate(sources):
        progress(0.2 + 0.8 * index / len(sources), f"Looking at illustration {index + 1} of {len(sources)}")
        image = as_image(source)
        embeddings[index] = embed(encoder, preview(image, fitted(image.size, 2 * SIDE)))
    return embeddings @ embeddings.T


def embed(encoder: Encoder, pixels: np.ndarray) -> np.ndarray:
    """Of unit length. The picture is made black on white, or it would be grouped by its paper."""
    grey = in_grey(pixels).astype(np.float32)
    ink, paper = np.percentile(grey, [_INK, _PAPER])
    small = resized(((grey - ink) / max(paper - ink, 1)).clip(0, 1).astype(np.float32), fitted(grey.shape, SIDE))
    spare = SIDE - np.array(small.shape)
    square = np.pad(small, np.column_stack([spare // 2, spare - spare // 2]), constant_values=1)
    embedding = infer(encoder, torch.from_numpy(square)[None, None])[0][0].numpy()
    return np.asarray(embedding / np.linalg.norm(embedding))


def subject_groups(embeddings: Sequence[np.ndarray]) -> list[int]:
    """A label for each, by average linkage. Connected components would chain everything into one."""
    if len(embeddings) < 2:
        return [1] * len(embeddings)
    return list(fcluster(linkage(embeddings, "average", "cosine"), _SUBJECT_DISTANCE, "distance").tolist())
