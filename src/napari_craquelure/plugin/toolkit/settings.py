"""The advanced settings, which are remembered between runs."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from magicgui.widgets import CheckBox, FileEdit, PushButton, create_widget
from platformdirs import user_config_path
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from napari_craquelure.errors import FileError
from napari_craquelure.features.device_setting import use_device
from napari_craquelure.io.files import make_folder, reading, writing
from napari_craquelure.plugin.toolkit.choosers import chosen_path
from napari_craquelure.plugin.toolkit.layout import form, section
from napari_craquelure.registration.options import OPTION_FIELDS, Options

# The settings that a conservator may want, in their words. The others keep the names that the papers use.
_EVERYDAY = {"model": "Deformation", "device": "Compute on"}
_CHOICES = {
    "spline": "follow sags and planks",
    "homography": "flat, seen at an angle",
    "affine": "flat, stretched",
    "similarity": "only turned and scaled",
    "auto": "the fastest that works",
    "cpu": "the processor",
    "cuda": "NVIDIA graphics",
    "mps": "Apple graphics",
}


class _Stored(BaseModel):
    version: Literal[1] = 1
    options: Options = Options()
    show_matches: bool = False


def settings_file() -> Path:
    return user_config_path("napari-craquelure", appauthor=False) / "settings.json"


def remembered_options() -> Options:
    return _read().options


def apply_device_setting() -> None:
    """The default leaves alone what was chosen in the console."""
    if (device := remembered_options().device) != "auto":
        use_device(device)


class Settings:
    def __init__(self) -> None:
        self.fields = {name: _control(name, field) for name, field in OPTION_FIELDS.items() if name != "weights"}
        self.weights = FileEdit(label="weights", filter="*.safetensors", tooltip=OPTION_FIELDS["weights"].description)
        self.show_matches = CheckBox(text="Show matches", tooltip="Draw the matched points and their lines at once.")
        self.reset = PushButton(text="Reset to defaults", tooltip="Forget all changes to these settings.")
        self.native = form(*(self.fields[name] for name in _EVERYDAY), self.show_matches)
        others = [control for name, control in self.fields.items() if name not in _EVERYDAY]
        self.native.layout().addRow(section("For specialists", form(*others, self.weights)))
        self.native.layout().addRow(self.reset.native)
        self._display(_read())
        self.reset.clicked.connect(lambda: self._display(_Stored()))
        self.fields["device"].changed.connect(use_device)
        for control in (*self.fields.values(), self.weights, self.show_matches):
            control.changed.connect(self._remember)

    @property
    def options(self) -> Options:
        return Options(
            weights=chosen_path(self.weights), **{name: control.value for name, control in self.fields.items()}
        )

    def _display(self, stored: _Stored) -> None:
        for name, control in self.fields.items():
            control.value = getattr(stored.options, name)
        self.weights.line_edit.value = str(stored.options.weights or "")
        self.show_matches.value = stored.show_matches

    def _remember(self) -> None:
        # A read-only home folder is no reason to stop registering.
        with suppress(FileError), writing(make_folder(settings_file().parent) / settings_file().name) as draft:
            draft.write_text(
                _Stored(options=self.options, show_matches=self.show_matches.value).model_dump_json(indent=2), "utf-8"
            )


def _read() -> _Stored:
    try:
        with reading(settings_file(), "settings", 1) as path:
            return _Stored.model_validate_json(path.read_bytes())
    except FileError:
        return _Stored()


def _control(name: str, field: FieldInfo) -> Any:
    bounds = {
        key: getattr(rule, kind)
        for rule in field.metadata
        for key, kind in (("min", "ge"), ("max", "le"))
        if hasattr(rule, kind)
    }
    options = {"tooltip": field.description, **bounds}
    control: Any = create_widget(field.default, field.annotation, name=name, label=_EVERYDAY.get(name), options=options)
    if name in _EVERYDAY:
        control.choices = [(_CHOICES.get(choice, choice), choice) for choice in control.choices]
    return control
