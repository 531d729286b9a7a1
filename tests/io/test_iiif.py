"""Against a server of the test's own, on this computer."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import imagecodecs
import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.io.download import download_image

PIXELS = np.random.default_rng(0).integers(256, size=(70, 100, 3), dtype=np.uint8)
TILES = {"tiles": [{"width": 64, "height": 32, "scaleFactors": [1, 2]}]}


class Service(BaseHTTPRequestHandler):
    """It answers only canonical requests, and without loss."""

    def do_GET(self):
        information = self.server.information
        is_old = "/2/" in information["@context"]
        size = r"\3," if is_old else r"\3,\4"
        region = re.fullmatch(rf"/iiif/panel/(\d+),(\d+),(\d+),(\d+)/{size}/0/default.jpg", self.path)
        if self.path == "/iiif/panel":
            self.answer(303, Location="/iiif/panel/info.json")
        elif self.path == "/iiif/panel/info.json":
            self.answer(200, json.dumps(information).encode())
        elif self.path == f"/iiif/panel/full/{'full' if is_old else 'max'}/0/default.jpg":
            self.answer(200, self.server.encode(PIXELS))
        elif region and int(region[3]) <= 64:
            left, top, width, height = map(int, region.groups())
            self.answer(200, self.server.encode(PIXELS[top : top + height, left : left + width].copy()))
        else:
            self.answer(404)

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/iiif"

        def serve(version=3, encode=imagecodecs.png_encode, **facts):
            context = f"http://iiif.io/api/image/{version}/context.json"
            server.information = {"@context": context, "id": f"{address}/other", "width": 100, "height": 70} | facts
            server.encode = encode
            return f"{address}/panel"

        yield serve
        server.shutdown()


@pytest.mark.parametrize(
    "facts",
    [
        TILES,
        TILES | {"version": 2},
        {"profile": "level0"},
        {"profile": "level1", "maxArea": 1600},
        {"version": 2, "profile": ["http://iiif.io/api/image/2/level1.json", {"maxWidth": 50}]},
    ],
)
@pytest.mark.parametrize("ending", ["", "/info.json"])
def test_the_tiles_are_joined(serve, facts, ending):
    image = cq.read_image(serve(**facts) + ending)
    assert image.name == "panel" and np.array_equal(image, PIXELS)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"width": 10**5, "height": 10**5}, "more than 1000 million pixels"),
        ({"width": 5000, "tiles": [{"width": 1}]}, "20000 tiles"),
        ({"width": -1}, "ends in info.json"),
        ({"@context": "http://iiif.io/api/presentation/3/context.json"}, "ends in info.json"),
        ({"tiles": [{"width": 80}]}, "404"),
        (TILES | {"encode": lambda tile: imagecodecs.jpeg8_encode(tile)[:900]}, "cut short"),
        (TILES | {"encode": lambda tile: imagecodecs.png_encode(tile[::2, ::2].copy())}, "full resolution"),
    ],
)
def test_what_is_refused(serve, facts, message):
    with pytest.raises(cq.FileError, match=message):
        cq.read_image(serve(**facts))


def test_a_download_can_be_cancelled(serve):
    def cancel(done, _):
        if done > 0.4:
            raise cq.Cancelled

    with pytest.raises(cq.Cancelled):
        download_image(serve(**TILES), cancel)
