"""The settings of a registration. The widget and the command line are both built from this one class."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass
from pydantic.fields import FieldInfo

from napari_craquelure.features.device_setting import Device
from napari_craquelure.geometry.choices import Estimator, Model

InputSize = Literal["automatic", "same width", "custom height", "original"]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Options:
    """How to register. The defaults suit nearly every pair; each field has its description.

    >>> register("visible.tif", "xray.tif", Options(model="homography"))
    """

    model: Model = Field(
        default="spline",
        description="How the image may be deformed. A spline also follows a sagging canvas, a warped panel and joins.",
    )
    refine: bool = Field(
        default=True,
        description="Improve the first alignment up to full resolution. Turn it off for the paper's method.",
    )
    input_size: InputSize = Field(
        default="automatic",
        description="The size at which keypoints are found. Only automatic finds details and odd angles.",
    )
    custom_height: int = Field(
        default=2000, ge=64, le=20_000, description="In pixels, for the input size 'custom height'."
    )
    patch_size: int = Field(
        default=1024,
        ge=128,
        le=4096,
        description="How much the network sees at once. It changes the memory used, not the result.",
    )
    keypoints: int = Field(
        default=8000,
        ge=50,
        le=100_000,
        description="The most keypoints kept in an image; at automatic size, in a megapixel.",
    )
    keypoint_threshold: float = Field(
        default=0.0, ge=0, le=1, description="Keypoints that score less than this are dropped."
    )
    estimator: Estimator = Field(default="magsac++", description="How wrong matches are told from right ones.")
    reprojection_threshold: float = Field(
        default=5.0, ge=0.5, le=50, description="How far a right match may miss, in pixels at the input size."
    )
    device: Device = Field(
        default="auto", description="Where the network runs. Auto takes a graphics card if there is one."
    )
    weights: Path | None = Field(
        default=None, description="Another weights file, such as one tuned on your own images."
    )


OPTION_FIELDS: dict[str, FieldInfo] = vars(Options)["__pydantic_fields__"]
