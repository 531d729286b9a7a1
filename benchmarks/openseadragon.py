"""Does OpenSeadragon, in Chromium, show a marker in the same place in every exported image and at every zoom?"""

import io
import json
import shutil
import tempfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import PIL.Image
import typer
from playwright.sync_api import Page, sync_playwright

import napari_craquelure as cq
from tests.export import planted

_SIDE = 600  # screen pixels
_ZOOMS = 1 / 8, 1 / 4, 1 / 2, 1, 2, 4  # screen pixels for each of the reference's
_VIEWER = f'<body style="margin: 0; background: #000"><div id="stage" style="height: {_SIDE}px"></div>'
_SHOW = """([tileSource, [x, y, width], bounds]) => new Promise((resolve, reject) => {
    window.viewer?.destroy();
    window.viewer = OpenSeadragon({
        id: "stage", showNavigationControl: false, drawer: "canvas", immediateRender: true, minPixelRatio: 1,
    });
    viewer.addHandler("tile-load-failed", reject);
    viewer.addTiledImage({tileSource, x, y, width, error: reject, success: ({item}) => {
        viewer.viewport.fitBounds(new OpenSeadragon.Rect(...bounds), true);
        item.addHandler("fully-loaded-change", ({fullyLoaded}) => fullyLoaded && setTimeout(resolve, 200));
    }});
})"""


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def main(script: Path) -> None:
    """`script` is openseadragon.min.js, from `npm install openseadragon`."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        examination = planted.make(Path(scratch, "panel"))
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=scratch))
        Thread(target=server.serve_forever, daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": _SIDE, "height": _SIDE})
        print(f"{'Screen pixels off, at zoom':36}", *(f"{zoom:6g}" for zoom in _ZOOMS))
        for name, address, viewer in [
            ("published", f"{host}/published", "viewer.html"),
            ("relative", None, "relative/viewer.html"),
        ]:
            site = cq.export_web(Path(scratch, name), examination, address=address).parent
            Path(scratch, viewer).write_text(_VIEWER)
            page.goto(f"{host}/{viewer}")
            page.add_script_tag(path=script)
            for canvas in json.loads((site / "manifest.json").read_text())["items"][1:]:
                misses = (_miss(page, canvas["items"][0]["items"][0], zoom) for zoom in _ZOOMS)
                print(f"{name:10} {canvas['label']['none'][0]:25}", *(f"{miss:6.2f}" for miss in misses))


def _miss(page: Page, painting: dict, zoom: float) -> float:
    place = [int(edge) for edge in painting["target"].partition("#xywh=")[2].split(",")]
    top, left = planted.MARKER + 0.5 - _SIDE / zoom / 2
    source = painting["body"]["service"][0]["id"] + "/info.json"
    page.evaluate(_SHOW, [source, place, [left, top, _SIDE / zoom, _SIDE / zoom]])
    grey = np.asarray(PIL.Image.open(io.BytesIO(page.screenshot())).convert("L"))
    return float(np.linalg.norm(planted.centre_of_marker(grey) - _SIDE / 2))


if __name__ == "__main__":
    typer.run(main)
