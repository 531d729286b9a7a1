"""The exported page, opened from disk in a real browser and used with mouse, keys and fingers."""

import io
import shutil
from urllib.parse import parse_qsl, urlencode

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

import napari_craquelure as cq
from tests.export import planted

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
DEVICES = {
    "desktop": {"viewport": {"width": 1100, "height": 600}},
    "phone": {
        "viewport": {"width": 390, "height": 760},
        "device_scale_factor": 2,
        "has_touch": True,
        "is_mobile": True,
    },
}
PATIENCE_MS = 60_000


class Visitor:
    def __init__(self, page, address):
        self.page = page
        self.address = address
        self.stage = page.locator("#stage")

    def go(self, **state):
        self.page.goto(f"{self.address}#{urlencode(state)}")
        return self

    def settle(self):
        expect(self.stage).to_have_attribute("aria-busy", "false", timeout=PATIENCE_MS)

    def look(self):
        """In grey and in CSS pixels, without the controls."""
        self.settle()
        box = self.stage.bounding_box()
        self.stage.blur()
        self.page.evaluate(_SHOW_CONTROLS, "hidden")
        picture = self.page.screenshot(clip=box, scale="css")
        self.page.evaluate(_SHOW_CONTROLS, "")
        return np.asarray(PIL.Image.open(io.BytesIO(picture)).convert("L"))

    def marker(self):
        """(x, y) in the window."""
        grey = self.look()
        box = self.stage.bounding_box()
        return planted.centre_of_marker(grey)[::-1] + np.array([box["x"], box["y"]])

    @property
    def state(self):
        return dict(parse_qsl(self.page.evaluate("page.address")[1:]))


_SHOW_CONTROLS = """value => document.querySelectorAll(".label, .marks, main > :not(#stage)")
    .forEach(element => element.style.visibility = value)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    return cq.export_web(folder / "my site #1", planted.make(folder / "panel"), title=planted.MARKUP)


@pytest.fixture(scope="module")
def windows():
    """One for each device, shared because they are slow to open."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])
        yield {name: browser.new_page(**device, offline=True) for name, device in DEVICES.items()}


@pytest.fixture
def visit(windows, site):
    """No visit may cause an error, or load anything from outside the folder."""

    def start(device="desktop"):
        page = windows[device]
        check(page)
        page.goto("about:blank")
        return Visitor(page, site.as_uri())

    def check(page):
        assert not page.page_errors()
        assert not [message.text for message in page.console_messages() if message.type == "error"]
        assert all(request.url.startswith(site.parent.as_uri()) for request in page.requests())

    yield start
    for page in windows.values():
        check(page)


@pytest.mark.parametrize("span", [120, 900, 3000])
def test_the_marker_is_in_one_place_in_every_pane(visit, span):
    visitor = visit().go(mode="all", x=1010, y=500, span=span)
    grey = visitor.look()
    corner = visitor.stage.bounding_box()
    panes = [pane.bounding_box() for pane in visitor.page.locator(".pane").all()]
    assert len(panes) == 4
    for pane in panes:
        top, left = round(pane["y"] - corner["y"]), round(pane["x"] - corner["x"])
        size = np.array([pane["height"], pane["width"]])
        expected = size / 2 + (planted.MARKER + 0.5 - (500, 1010)) * size.min() / span
        found = planted.centre_of_marker(grey[top:, left:][: int(size[0]), : int(size[1])])
        assert found == pytest.approx(expected, abs=1)


def test_mouse_and_keys_steer_and_the_link_comes_back_to_the_view(visit):
    visitor = visit().go(mode="one", second="macro")
    page = visitor.page
    start = visitor.marker()
    page.mouse.move(*start)
    page.mouse.wheel(0, -300)
    page.mouse.down()
    page.mouse.move(*start + np.array([60, 40]), steps=2)
    page.mouse.up()
    page.keyboard.press("ArrowRight")
    assert visitor.marker() == pytest.approx(start + np.array([60 - 80, 40]), abs=2)

    page.keyboard.press("1")
    visitor.settle()
    bar = page.locator("#scale")
    millimetres = float(bar.inner_text().removesuffix(" mm"))
    assert bar.bounding_box()["width"] - 16 == pytest.approx(millimetres / 0.2 / 0.27, abs=1)

    place = visitor.marker()
    page.on("dialog", lambda dialog: dialog.dismiss())
    page.get_by_text("Copy link").click()
    link = page.url
    other = visit()
    other.page.goto(link)
    assert other.marker() == pytest.approx(place, abs=0.5)
    assert other.page.locator(".label").all_inner_texts() == ["macro"]


def test_curtain_fade_and_saved_levels(visit):
    visitor = visit().go(mode="curtain", first="visible", second="xray", x=1028, y=509, span=200, levels=planted.MARKUP)
    page = visitor.page
    grey = visitor.look()
    middle = grey.shape[1] // 2
    assert (grey[:, : middle - 1].max(), grey[:, middle + 1 :].max()) == pytest.approx((250, 127), abs=8)
    page.locator("#curtain").hover()
    page.mouse.down()
    page.mouse.move(100, 300)
    page.mouse.up()
    assert visitor.look().max() == pytest.approx(127, abs=8)

    page.locator("[data-view]").click()
    assert visitor.state.items() >= {"mode": "fade", "x": "1000.5", "span": "350", "amount": "1"}.items()
    for _ in range(10):
        page.keyboard.press(",")
    assert visitor.look().max() == pytest.approx((250 + 127) / 2, abs=8)
    page.get_by_text("Usual levels").click()
    assert visitor.look().max() > 240


def test_findings_can_be_reached_and_their_words_stay_words(visit):
    visitor = visit().go(x="nowhere", mode="constructor", second="gone", span=-1)
    page = visitor.page
    assert page.title() == page.locator("h1").inner_text() == planted.MARKUP
    assert page.locator("img").count() == 0
    assert "fog\nNot aligned" in page.locator("aside").inner_text()
    outline = page.locator("[data-finding='1']")
    assert outline.locator("span").inner_text() == planted.MARKUP
    outline.press("Enter")
    assert visitor.state.items() >= {"x": "200.5", "y": "200.5", "second": "macro", "finding": "1"}.items()
    visitor.stage.click(position={"x": 20, "y": 300})
    expect(outline).to_have_attribute("aria-current", "false")
    visitor.stage.click(position={"x": 340, "y": 300})
    expect(outline).to_have_attribute("aria-current", "true")


def test_two_fingers_zoom_and_pan_on_a_phone(visit):
    visitor = visit("phone").go(mode="one", x=1000, y=500, span=800)
    page = visitor.page
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    x, y = visitor.marker()
    screen = page.context.new_cdp_session(page)
    for kind, reach, down in [("touchStart", 30, 0), ("touchMove", 60, 20), ("touchMove", 90, 50), ("touchEnd", 0, 0)]:
        fingers = [{"x": x + side * reach, "y": y + down} for side in (-1, 1) if reach]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert visitor.marker() == pytest.approx((x, y + 50), abs=2)
    assert float(visitor.state["span"]) == pytest.approx(800 / 3, rel=0.02)
