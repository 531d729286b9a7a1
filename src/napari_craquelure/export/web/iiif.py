"""What tells a museum's viewer about the tiles: the IIIF Image API 3 at level 0, and the Presentation API 3."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_craquelure.examination.findings import Finding
from napari_craquelure.export.web.plates import Plate
from napari_craquelure.export.web.tiles import PICTURE, reduced, scale_factors
from napari_craquelure.imaging.lazy import TILE

Json = dict[str, Any]
_SERVICE = {"type": "ImageService3", "profile": "level0"}


def svg_path(finding: Finding) -> str:
    """As (x, y) from the reference's outer corner. A point is a line of no length."""
    lines = (" ".join(f"{x:.2f},{y:.2f}" for y, x in np.add(ring, 0.5)) for ring in finding.rings)
    return "".join(f"M{line}{'' if finding.form == 'line' else 'Z'}" for line in lines)


@dataclass(frozen=True)
class Publication:
    prefix: str  # of every id: the folder's address with a slash at its end, or nothing
    plates: Mapping[str, Plate]  # by the folder of their tiles, the reference first

    def image_information(self, folder: str) -> Json:
        size = self.plates[folder].shown.image.size
        return {
            "@context": "http://iiif.io/api/image/3/context.json",
            "id": self.prefix + folder,
            **_SERVICE,
            "protocol": "http://iiif.io/api/image",
            "width": size[1],
            "height": size[0],
            "maxWidth": TILE,
            "maxHeight": TILE,
            "sizes": [self._overview_size(folder)],
            "tiles": [{"width": TILE, "height": TILE, "scaleFactors": scale_factors(size)}],
        }

    def manifest(self, title: str, findings: Sequence[Finding], pixel_size_mm: float | None) -> Json:
        """All canvases have the reference's size. The first offers the whole images as layers, and has the findings."""
        frame = next(iter(self.plates.values())).place
        whole = [folder for folder, plate in self.plates.items() if np.allclose(plate.place, frame, atol=0.5)]
        layers = self._canvas("canvas/all", "All images", {"type": "Choice", "items": list(map(self._image, whole))})
        if findings:
            comments = [_comment(finding, layers["id"]) for finding in findings]
            layers["annotations"] = [{"id": f"{layers['id']}/findings", "type": "AnnotationPage", "items": comments}]
        canvases = [layers, *map(self._own_canvas, self.plates)]
        scale = [_fact("Size of a canvas pixel", f"{pixel_size_mm:.4g} mm")] if pixel_size_mm else []
        return {
            "@context": "http://iiif.io/api/presentation/3/context.json",
            "id": f"{self.prefix}manifest.json",
            "type": "Manifest",
            "label": _text(title),
            **({"metadata": scale} if scale else {}),
            "items": canvases,
        }

    def _own_canvas(self, folder: str) -> Json:
        plate = self.plates[folder]
        region = "#xywh=" + ",".join(str(round(edge)) for edge in plate.place)
        canvas = self._canvas(f"canvas/{folder}", plate.title, self._image(folder), region)
        return canvas | {"metadata": [_fact("Alignment", plate.alignment)]}

    def _canvas(self, path: str, title: str, body: Json, region: str = "") -> Json:
        canvas = self.prefix + path
        _, _, width, height = next(iter(self.plates.values())).place
        painting = {"id": f"{canvas}/painting", "type": "Annotation", "motivation": "painting"}
        return {
            "id": canvas,
            "type": "Canvas",
            "label": _text(title),
            "width": width,
            "height": height,
            "items": [
                {
                    "id": f"{canvas}/page",
                    "type": "AnnotationPage",
                    "items": [painting | {"body": body, "target": canvas + region}],
                }
            ],
        }

    def _image(self, folder: str) -> Json:
        plate = self.plates[folder]
        is_doubted = plate.quality and plate.quality.doubts
        return {
            "id": f"{self.prefix}{folder}/full/max/{PICTURE}",
            "type": "Image",
            "format": "image/jpeg",
            "label": _text(f"{plate.title} (alignment in doubt)" if is_doubted else plate.title),
            **self._overview_size(folder),
            "service": [{"id": self.prefix + folder, **_SERVICE}],
        }

    def _overview_size(self, folder: str) -> Json:
        size = self.plates[folder].shown.image.size
        height, width = reduced(size, scale_factors(size)[-1])
        return {"width": width, "height": height}


def _comment(finding: Finding, canvas: str) -> Json:
    if finding.form == "point":
        y, x = np.floor(finding.points[0] + 0.5).astype(int).tolist()
        selector = {"type": "PointSelector", "x": x, "y": y}
    else:
        fill = 'fill="none"' if finding.form == "line" else 'fill-rule="evenodd"'
        path = f'<path {fill} d="{svg_path(finding)}"/>'
        selector = {"type": "SvgSelector", "value": f'<svg xmlns="http://www.w3.org/2000/svg">{path}</svg>'}
    heading = ", ".join(filter(None, [f"{finding.number}. {finding.category}", finding.size, f"in {finding.image}"]))
    return {
        "id": f"{canvas}/finding/{finding.number}",
        "type": "Annotation",
        "motivation": "commenting",
        "body": {"type": "TextualBody", "format": "text/plain", "value": f"{heading}. {finding.note}".strip()},
        "target": {"type": "SpecificResource", "source": canvas, "selector": selector},
    }


def _fact(label: str, value: str) -> Json:
    return {"label": {"en": [label]}, "value": {"en": [value]}}


def _text(words: str) -> Json:
    """In no language that we know of."""
    return {"none": [words]}
