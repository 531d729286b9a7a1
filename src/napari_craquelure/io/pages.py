"""Self-contained HTML pages, in one style. Users' text stays text."""

from base64 import b64encode
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader

from napari_craquelure.io.files import writing


def write_page(path: Path, template: str, **values: object) -> None:
    pages = Environment(loader=PackageLoader("napari_craquelure", "templates"), autoescape=True)
    pages.filters["jpeg"] = lambda data: f"data:image/jpeg;base64,{b64encode(data).decode()}"
    with writing(path) as draft:
        page = pages.get_template(template).stream(version=version("napari-craquelure"), **values)
        page.dump(str(draft), "utf-8", "replace")
