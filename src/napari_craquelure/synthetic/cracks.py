"""Crack networks with known junctions: each crack runs until it meets an older one, as in drying paint."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_craquelure.synthetic.noise import Shape, clouds, draw_curve

_OVERSAMPLING = 2
_STEPS_PER_SEGMENT = 4
_SHARP_BEND = 0.7  # radians


@dataclass(frozen=True)
class CrackStyle:
    spacing: float = 24.0  # px between neighbouring cracks
    width: float = 1.5  # px, of the oldest cracks
    waviness: float = 0.15  # radians
    grain: float = 0.7  # share of cracks that run along or across the grain of the support
    grain_angle: float = 0.0
    kinks: float = 0.03  # chance of a sharp bend in each 4 px


@dataclass(frozen=True)
class Craquelure:
    depth: np.ndarray  # (H, W) float32, from 0 on sound paint to 1 in an open crack
    junctions: np.ndarray  # (N, 2) branchings and sharp bends


def grow_cracks(shape: Shape, style: CrackStyle, rng: np.random.Generator) -> Craquelure:
    cracked = np.zeros(shape, np.uint8)
    drawing = np.zeros(np.multiply(shape, _OVERSAMPLING), np.uint8)
    junctions = [np.empty((0, 2))]
    seeds = rng.random((int(2.5 * shape[0] * shape[1] / style.spacing**2) + 1, 2)) * np.subtract(shape, 1)
    clearance = max(2, int(style.spacing / 4))
    for age, seed in zip(np.linspace(1, 0, len(seeds)) ** 4, seeds, strict=True):
        top, left = np.maximum(seed.astype(int) - clearance, 0)
        if cracked[top : top + 2 * clearance, left : left + 2 * clearance].any():
            continue  # a crack nearby has already relieved the stress
        heading = rng.uniform(0, np.pi)
        if rng.random() < style.grain:
            heading = style.grain_angle + np.pi / 2 * (rng.random() > 0.3 + 0.7 * age) + rng.normal(0, 0.1)
        (ahead, ends), (behind, starts) = (_run(seed, heading + turn, cracked, style, rng) for turn in (0, np.pi))
        path = np.vstack([behind[::-1], seed, ahead])
        junctions += [ends, starts]
        draw_curve(cracked, path, (255,), 1)
        width = style.width * (0.5 + 0.5 * age) * rng.uniform(0.7, 1.3) * _OVERSAMPLING
        darkness = 255 * rng.uniform(0.45 + 0.4 * age, 1)
        draw_curve(drawing, (path + 0.5) * _OVERSAMPLING - 0.5, (darkness,), max(1, round(width)))
    depth = cv2.resize(drawing, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    return Craquelure(depth * np.clip(0.9 + 0.2 * clouds(shape, 5, rng), 0.2, 1), np.vstack(junctions))


def _run(
    start: np.ndarray, heading: float, cracked: np.ndarray, style: CrackStyle, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Half a crack: its path, and where it bends sharply or meets another."""
    segments = max(3, int(style.spacing * rng.uniform(0.3, 2.5)))
    kinks = (rng.random(segments) < style.kinks) * rng.normal(0, 0.8, segments)
    drift = np.convolve(kinks + rng.normal(0, style.waviness / 2, segments), 0.85 ** np.arange(segments))[:segments]
    headings = np.repeat(heading + drift + rng.normal(0, style.waviness, segments), _STEPS_PER_SEGMENT)
    path = start + np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    pixels = np.rint(path).astype(int)
    inside = ((pixels >= 0) & (pixels < cracked.shape)).all(axis=1)
    meets = inside & (cracked[tuple((pixels * inside[:, None]).T)] > 100)
    end = np.append(np.flatnonzero(meets | ~inside), len(path) - 1)[0]
    bends = np.flatnonzero(np.abs(kinks) > _SHARP_BEND) * _STEPS_PER_SEGMENT - 1
    marked = [*bends[(bends >= 0) & (bends < end)], *([end] if meets[end] else [])]
    return path[: end + 1], path[marked]
