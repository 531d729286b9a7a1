"""The facts of an image that formats have no place for. They travel as JSON, in XMP or in a Zarr's attributes."""

from dataclasses import replace
from typing import Self
from xml.etree.ElementTree import Element, SubElement, fromstring, register_namespace, tostring

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.formats.conventions import SIMULATED, spacing

_AS_THEY_ARE = "offset", "labels", "simulated", "processing", "band_names", "wavelengths", "plane_mm"
_NAMESPACE = "urn:napari-craquelure:image"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
for _prefix, _name in {"x": "adobe:ns:meta/", "rdf": _RDF, "craquelure": _NAMESPACE}.items():
    register_namespace(_prefix, _name)


class Notes(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    version: int = 2
    shape: tuple[int, ...]  # tells whether another program has resized the image since
    dtype: str
    spacing: tuple[float, float, str, bool] | None
    offset: tuple[float, float]
    labels: bool
    simulated: bool
    processing: tuple[str, ...]
    band_names: tuple[str, ...]
    wavelengths: tuple[float, ...]
    plane_mm: PositiveFloat | None

    @classmethod
    def of(cls, image: Image) -> Self:
        size = image.spacing
        return cls(
            shape=image.shape,
            dtype=image.dtype.name,
            spacing=(size.height_mm, size.width_mm, size.source, size.physical) if size else None,
            **{name: getattr(image, name) for name in _AS_THEY_ARE},
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise ValueError("the notes that napari-craquelure left in it are damaged") from error

    @classmethod
    def from_xmp(cls, packet: bytes | str | None) -> Self | None:
        packet = packet.encode() if isinstance(packet, str) else packet or b""
        if _NAMESPACE.encode() not in packet:
            return None
        key = f"{{{_NAMESPACE}}}notes"
        # A program that saves XMP again may turn an element into an attribute.
        texts = (one.text if one.tag == key else one.get(key) for one in fromstring(packet.strip(b"\0 \n")).iter())
        return next((cls.from_json(text) for text in texts if text), None)

    def to_xmp(self) -> bytes:
        packet = Element("{adobe:ns:meta/}xmpmeta")
        description = SubElement(
            SubElement(packet, f"{{{_RDF}}}RDF"), f"{{{_RDF}}}Description", {f"{{{_RDF}}}about": ""}
        )
        SubElement(description, f"{{{_NAMESPACE}}}notes").text = self.model_dump_json()
        return bytes(tostring(packet))

    def restore(self, image: Image) -> Image:
        """The image with those of these facts that still hold."""
        image = replace(image, simulated=self.simulated, processing=self.processing)
        if image.size != self.shape[:2]:
            return image
        image = replace(image, offset=self.offset, labels=self.labels)
        if image.shape == self.shape:
            counted = {"band_names": self.band_names, "wavelengths": self.wavelengths}
            fitting = {name: values for name, values in counted.items() if (len(values),) == image.shape[2:]}
            image = replace(image, plane_mm=self.plane_mm, **fitting)  # type: ignore[arg-type]
        return image.with_spacing(spacing(*self.spacing) if self.spacing else None)


def remark(image: Image) -> str:
    """What a person must be told of the image, for the comment that any program shows."""
    processed = f"Processed by napari-craquelure: {', '.join(image.processing)}." if image.processing else ""
    return f"{SIMULATED if image.simulated else ''} {processed}".strip()
