"""Likeness of subject, against cataloguers' keywords: python -m benchmarks.woodcut_subjects --data FOLDER

GIST, VLAD and spatially pooled VLAD are those of Chung et al. (2014), who give no settings or weights.
"""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2, vq

import napari_craquelure as cq
from benchmarks.measure import data_folder, read_table

_SIDE, _WORDS = 256, 64


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def gist(grey: np.ndarray) -> np.ndarray:
    """Gabor energy at four scales and eight angles, on a grid of 4 by 4 (Oliva and Torralba, 2001)."""
    down, across = np.meshgrid(*[np.fft.fftfreq(_SIDE)] * 2, indexing="ij")
    spectrum = np.fft.fft2((grey - grey.mean()) / grey.std())
    energies = []
    for frequency, angle in product(0.3 / 1.85 ** np.arange(4), np.arange(8) * np.pi / 8):
        turn = np.angle((across + 1j * down) * np.exp(-1j * angle))
        gabor = np.exp(-3.5 * (np.hypot(down, across) / frequency - 1) ** 2 - 2 * np.pi * turn**2)
        energies.append(cv2.resize(abs(np.fft.ifft2(spectrum * gabor)), (4, 4), interpolation=cv2.INTER_AREA))
    return np.ravel(energies)


def vlads(greys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of dense RootSIFT: for each whole picture, and for its quarters and its middle."""
    grid = np.mgrid[8:_SIDE:8, 8:_SIDE:8].reshape(2, -1).T
    keypoints = [cv2.KeyPoint(float(x), float(y), 4, 0) for y, x in grid]
    described = [unit(np.sqrt(cv2.SIFT.create().compute(grey, keypoints)[1])) for grey in greys]
    words, _ = kmeans2(np.vstack(described)[::5], _WORDS, minit="points", seed=0)
    corners = [(0, 0), (0, 128), (128, 0), (128, 128), (64, 64)]
    parts = [np.ones(len(grid), bool), *(((grid >= one) & (grid < np.add(one, 128))).all(axis=1) for one in corners)]
    pooled = []
    for descriptors in described:
        nearest, _ = vq(descriptors, words)
        residuals = descriptors - words[nearest]
        pooled.append([unit(np.eye(_WORDS)[nearest[part]].T @ residuals[part]).ravel() for part in parts])
    return np.array(pooled)[:, 0], np.array(pooled)[:, 1:].reshape(len(greys), -1)


def main(folder: Path) -> None:
    rows = read_table(folder / "boxes.tsv")
    paths = [next((folder / "crops").glob(row["id"] + ".*")) for row in rows]
    keywords = [set(row["keywords"].split("|")) for row in rows]
    jaccard = np.array([[len(one & other) / len(one | other) for other in keywords] for one in keywords])
    same = {frozenset((row["a"], row["b"])) for row in read_table(folder / "similar_pairs.tsv")}
    is_other_design = np.array(
        [[one != other and {one["id"], other["id"]} not in same for other in rows] for one in rows]
    )

    scans = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    greys = [cv2.resize(scan, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for scan in scans]
    features = zip(("GIST", "VLAD", "Pooled VLAD"), (np.array(list(map(gist, greys))), *vlads(greys)), strict=True)
    similarities = {name: np.corrcoef(vectors - vectors.mean(axis=0)) for name, vectors in features}
    similarities["The three together"] = sum(one / one[is_other_design].std() for one in similarities.values())
    similarities["SigLIP"] = cq.prints.subject_similarity(paths)
    print(f"Chance: {jaccard[is_other_design].mean():.2f}")
    for name, similarity in similarities.items():
        nearest = np.argsort(np.where(is_other_design, -similarity, np.inf), axis=1)[:, :3]
        print(f"{name}: {np.take_along_axis(jaccard, nearest, axis=1).mean():.2f}")


if __name__ == "__main__":
    main(data_folder(__doc__) / "prints/cordel")
