"""The boundary of a mask: a contour in an image, or a mesh in a volume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from skimage import measure

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import fitted, mask_at
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.shapes.distribution import normals
from napari_craquelure.shapes.scale_space import spacing_of

_IMAGE_SIDE = 2048  # px, at which a mask is read
_MOST_SAMPLES = {2: 600, 3: 96}  # along the longest side of the object, by its dimensions
_CONTOUR_POINTS = 100
_VERTICES = 1000
_MOST_VERTICES = 5000  # for a thin wall
_VERTICES_PER_SQUARE_STEP = 1.4  # that marching cubes makes
_MOST_ON_BORDER = 0.6  # of a mask's border: any more, and it is the background that was marked
_SPECK = 0.05  # of the largest piece
_BLUR = 0.5  # samples: takes the stairs off
_MARGIN = 3  # samples


@dataclass(frozen=True, eq=False)
class Boundary:
    points: np.ndarray  # (K, D)
    cells: np.ndarray  # segments (S, 2) or triangles (F, 3)

    @property
    def dimensions(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def normals(self) -> np.ndarray:
        return normals(self.points, self.cells)

    @property
    def area(self) -> float:
        """Or for a contour, the length."""
        edges = self.points[self.cells[:, 1:]] - self.points[self.cells[:, :1]]
        return float(np.sqrt(np.linalg.det(edges @ edges.mT).clip(0)).sum() / (self.dimensions - 1))

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The points, moved onto the tangent at the nearest vertex."""
        numbers = KDTree(self.points).query(points)[1]
        across = self.normals[numbers]
        heights = ((points - self.points[numbers]) * across).sum(axis=1, keepdims=True)
        return np.asarray(points - heights * across)


@dataclass(frozen=True, eq=False)
class Region:
    """The part of a mask that holds the object. Places are in pixels times `spacing_of` the image."""

    shares: np.ndarray  # of each sample that the object covers
    origin: np.ndarray  # of the first sample's centre
    pixel: np.ndarray  # its size

    @classmethod
    def of(cls, mask: Image | Volume, raster: Image | Volume, name: str) -> Region:
        """A mask covers its whole image, at any resolution. What is nonzero in it is the object."""
        pixel = np.divide(raster.size, mask.size)
        if (np.abs(pixel * max(mask.size) / max(raster.size) - 1) * mask.size > 1).any():
            raise CraquelureError(f"{name} has the size {mask.size}, which doesn't fit its image's {raster.size}.")
        if isinstance(mask, Volume):
            inside = np.asarray(mask.voxels) != 0
        else:
            inside = mask_at(mask, fitted(mask.size, min(_IMAGE_SIDE, max(mask.size)))) > 0.5
            pixel = np.divide(raster.size, inside.shape)
        border = np.concatenate([inside.take([0, -1], axis).ravel() for axis in range(inside.ndim)])
        if border.mean() > _MOST_ON_BORDER or inside.sum() < 3**inside.ndim:
            raise CraquelureError(f"{name} shows no object: it must be zero around the object, and nonzero on it.")
        box = ndimage.find_objects(inside.view(np.uint8))[0]
        inside = inside[box]
        strides = np.array(inside.shape) // _MOST_SAMPLES[inside.ndim] + 1
        shares = measure.block_reduce(inside, tuple(strides), np.mean, func_kwargs={"dtype": np.float32})
        corner = np.array([side.start for side in box]) - _MARGIN * strides
        origin = (corner + strides / 2) * pixel - 0.5
        spacing = spacing_of(raster)
        return cls(_tidied(np.pad(shares, _MARGIN)), origin * spacing, strides * pixel * spacing)

    def boundary(self) -> Boundary:
        """In full detail."""
        shares = ndimage.gaussian_filter(self.shares, _BLUR)
        return _mesh(shares, self.origin, self.pixel) if shares.ndim == 3 else self._contours(shares, None)

    def template(self) -> Boundary:
        """With as many points as a model needs, evenly spread."""
        whole = self.boundary()
        if whole.dimensions == 2:
            return self._contours(ndimage.gaussian_filter(self.shares, _BLUR), whole.area / _CONTOUR_POINTS)
        depth = ndimage.distance_transform_edt(self.shares > 0.5, self.pixel)
        usual, finest = np.sqrt(_VERTICES_PER_SQUARE_STEP * whole.area / np.array([_VERTICES, _MOST_VERTICES]))
        step = np.clip(depth.max(), finest, usual)
        scales = step / self.pixel
        coarse = ndimage.affine_transform(
            ndimage.gaussian_filter(self.shares, _BLUR * scales.clip(max=2)),
            scales,
            output_shape=tuple(np.ceil(self.shares.shape / scales).astype(int) + 1),
            order=1,
        )
        return _smoothed(_mesh(coarse, self.origin, np.full(3, step)), whole)

    def _contours(self, shares: np.ndarray, step: float | None) -> Boundary:
        points = list[np.ndarray]()
        cells = []
        for contour in measure.find_contours(shares, 0.5):
            loop = self.origin + contour * self.pixel
            along = np.append(0, np.linalg.norm(np.diff(loop, axis=0), axis=1).cumsum())
            count = max(3, round(along[-1] / step) if step else len(loop))
            stops = np.linspace(0, along[-1], count, endpoint=False)
            numbers = len(points) + np.arange(count)
            points += list(np.column_stack([np.interp(stops, along, axis) for axis in loop.T]))
            cells.append(np.column_stack([numbers, np.roll(numbers, -1)]))
        return Boundary(np.array(points), np.concatenate(cells))


def _tidied(shares: np.ndarray) -> np.ndarray:
    """Without specks and holes, which differ from mask to mask, so that nothing corresponds to them."""
    pieces, _ = ndimage.label(ndimage.binary_fill_holes(shares > 0.5))
    sizes = np.bincount(pieces.ravel(), minlength=2)
    sizes[0] = 0
    kept = (sizes > _SPECK * sizes.max())[pieces]
    return np.where(ndimage.binary_erosion(kept), 1, shares * ndimage.binary_dilation(kept))


def _mesh(shares: np.ndarray, origin: np.ndarray, pixel: np.ndarray) -> Boundary:
    vertices, faces, *_ = measure.marching_cubes(shares, 0.499, spacing=tuple(pixel), allow_degenerate=False)
    return Boundary(origin + vertices, faces.astype(np.int64))


def _smoothed(mesh: Boundary, onto: Boundary) -> Boundary:
    """Marching cubes leaves slivers. Laplacian smoothing evens them out, and the vertices stay on the surface."""
    ends = mesh.cells.ravel(), np.roll(mesh.cells, 1, axis=1).ravel()
    count = len(mesh.points)
    links = sparse.coo_array((np.ones(mesh.cells.size), ends), (count, count)) + sparse.eye_array(count)
    points = mesh.points
    for _ in range(3):
        points = onto.nearest(links @ points / links.sum(axis=1).reshape(-1, 1))
    return Boundary(np.asarray(points), mesh.cells)
