// Mouse, touch and keys, turned into what the page does: pan, zoom, slide, point, pick, fit and showActualSize.
"use strict";

const TAP_SLOP = 6; // CSS pixels that a tap may wander
const KEY_PAN = 80; // CSS pixels
const KEY_SLIDE = 0.05;
const ZOOM_STEP = 1.5;
const WHEEL_PIXELS_TO_DOUBLE = 300;
const PINCH_PIXELS_TO_DOUBLE = 70; // a touchpad's pinch comes as a wheel with Ctrl
const PIXELS_PER_WHEEL_UNIT = [1, 30, 600]; // by deltaMode: pixels, lines, pages

function steerByPointer(surface, page) {
  const fingers = new Map();
  let travel = 0;

  const grip = () => {
    const [one, other = one] = fingers.values();
    return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, spread: Math.hypot(one.x - other.x, one.y - other.y) };
  };
  surface.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    surface.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    travel = fingers.size > 1 ? Infinity : 0;
  });
  surface.addEventListener("pointermove", (event) => {
    if (fingers.has(event.pointerId)) {
      const before = grip();
      fingers.set(event.pointerId, { x: event.clientX, y: event.clientY });
      const after = grip();
      travel += Math.hypot(after.x - before.x, after.y - before.y);
      page.pan(before.x - after.x, before.y - after.y);
      if (before.spread && after.spread) page.zoom(after.spread / before.spread, [after.x, after.y]);
    }
    page.point([event.clientX, event.clientY]);
  });
  surface.addEventListener("pointerup", (event) => {
    if (fingers.delete(event.pointerId) && travel < TAP_SLOP) page.pick([event.clientX, event.clientY]);
  });
  surface.addEventListener("pointercancel", (event) => fingers.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => page.point(null));
  surface.addEventListener("dblclick", (event) => page.zoom(2, [event.clientX, event.clientY]));
}

function steerByWheel(surface, page) {
  const turn = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * PIXELS_PER_WHEEL_UNIT[event.deltaMode];
    const doublings = -pixels / (event.ctrlKey ? PINCH_PIXELS_TO_DOUBLE : WHEEL_PIXELS_TO_DOUBLE);
    page.zoom(2 ** doublings, [event.clientX, event.clientY]);
  };
  surface.addEventListener("wheel", turn, { passive: false });
}

function steerCurtain(handle, page) {
  handle.addEventListener("pointerdown", (event) => handle.setPointerCapture(event.pointerId));
  handle.addEventListener("pointermove", (event) => {
    const box = handle.parentElement.getBoundingClientRect();
    if (handle.hasPointerCapture(event.pointerId)) page.change({ amount: (event.clientX - box.x) / box.width });
  });
}

function steerByKeys(page) {
  const actions = {
    ArrowLeft: () => page.pan(-KEY_PAN, 0),
    ArrowRight: () => page.pan(KEY_PAN, 0),
    ArrowUp: () => page.pan(0, -KEY_PAN),
    ArrowDown: () => page.pan(0, KEY_PAN),
    "+": () => page.zoom(ZOOM_STEP),
    "=": () => page.zoom(ZOOM_STEP),
    "-": () => page.zoom(1 / ZOOM_STEP),
    0: () => page.fit(),
    1: () => page.showActualSize(),
    ",": () => page.slide(-KEY_SLIDE),
    ".": () => page.slide(KEY_SLIDE),
  };
  addEventListener("keydown", (event) => {
    const isForControl = event.target.closest(event.key.startsWith("Arrow") ? "select, input, aside" : "select");
    if (isForControl || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
