// The panes, which all look at the same place, with the findings over them.
// A camera is the `x` and `y` in a pane's middle, and the `span` of its shorter side, in the reference's pixels.
"use strict";

const POINT_RADIUS = 7; // CSS pixels
const REACH = 12; // CSS pixels from a finding within which a tap picks it

function add(parent, tag, className) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

class Stage {
  #panes = [];

  constructor(element, reference, findings) {
    this.element = element;
    this.reference = reference;
    this.findings = findings.map((finding) => ({ ...finding, shape: new Path2D(finding.path) }));
  }

  get paneBox() {
    return this.#panes[0].element.getBoundingClientRect();
  }

  // Each pane is a list of plates, the lowest first.
  arrange(stacks) {
    const shown = this.#panes.map((pane) => pane.layers.map((layer) => layer.plate.folder));
    const wanted = stacks.map((stack) => stack.map((plate) => plate.folder));
    if (JSON.stringify(shown) !== JSON.stringify(wanted)) {
      this.element.replaceChildren();
      this.#panes = stacks.map((stack) => this.#addPane(stack));
    }
    const columns = this.#bestColumns(stacks.length);
    this.element.style.gridTemplate = `repeat(${Math.ceil(stacks.length / columns)}, 1fr) / repeat(${columns}, 1fr)`;
  }

  // CSS pixels for each of the reference's.
  zoom(camera) {
    const { width, height } = this.paneBox;
    return Math.min(width, height) / camera.span;
  }

  // The camera that shows all of a box.
  fitting([x, y, width, height]) {
    const pane = this.paneBox;
    const span = Math.min(pane.width, pane.height) * Math.max(width / pane.width, height / pane.height);
    return { x: x + width / 2, y: y + height / 2, span };
  }

  // How far a spot of the window is from the middle of the pane that it is in, in CSS pixels.
  fromMiddle(clientX, clientY) {
    const boxes = this.#panes.map((pane) => pane.element.getBoundingClientRect());
    const offsets = boxes.map((box) => [clientX - box.x - box.width / 2, clientY - box.y - box.height / 2]);
    return offsets.reduce((nearest, offset) => (Math.hypot(...offset) < Math.hypot(...nearest) ? offset : nearest));
  }

  placeAt(camera, clientX, clientY) {
    const [right, down] = this.fromMiddle(clientX, clientY);
    return [camera.x + right / this.zoom(camera), camera.y + down / this.zoom(camera)];
  }

  // The smallest one there, so that one inside another can be picked.
  findingAt(camera, [x, y]) {
    const probe = document.createElement("canvas").getContext("2d");
    const reach = REACH / this.zoom(camera);
    probe.lineWidth = 2 * reach;
    const isHit = ({ form, shape, anchor }) =>
      Math.hypot(anchor[0] - x, anchor[1] - y) < reach ||
      probe.isPointInStroke(shape, x, y) ||
      (form !== "line" && probe.isPointInPath(shape, x, y, "evenodd"));
    const area = ({ box }) => box[2] * box[3];
    return this.findings.filter(isHit).sort((one, other) => area(one) - area(other))[0];
  }

  // `filterOf` gives a plate's CSS filter. `pointer` is a place to mark in all panes, if there are several.
  draw(state, filterOf, pointer) {
    const box = this.paneBox;
    const width = Math.round(box.width * devicePixelRatio);
    const height = Math.round(box.height * devicePixelRatio);
    const zoom = this.zoom(state) * devicePixelRatio;
    const view = { zoom, left: width / 2 - state.x * zoom, top: height / 2 - state.y * zoom };
    const cleared = (canvas) => Object.assign(canvas, { width, height }).getContext("2d");

    for (const pane of this.#panes) {
      pane.layers.forEach(({ plate, element, canvas, backdrop }, index) => {
        const isCurtain = index > 0 && state.mode === "curtain";
        const isFade = index > 0 && state.mode === "fade";
        element.classList.toggle("opaque", isCurtain);
        element.style.clipPath = isCurtain ? `inset(0 0 0 ${100 * state.amount}%)` : "";
        element.style.opacity = isFade ? state.amount : "";
        canvas.style.filter = filterOf(plate);
        backdrop.hidden = isFade || plate === this.reference;
        if (!backdrop.hidden) this.reference.draw(cleared(backdrop), view);
        plate.draw(cleared(canvas), view);
      });
      const marks = cleared(pane.marks);
      if (state.marks) this.findings.forEach((one) => drawFinding(marks, view, one, one.number === state.finding));
      if (pointer && this.#panes.length > 1) drawCrosshair(marks, view, pointer);
    }
  }

  #addPane(stack) {
    const pane = add(this.element, "div", "pane");
    const layers = stack.map((plate) => {
      const element = add(pane, "div", "layer");
      return { plate, element, backdrop: add(element, "canvas", "backdrop"), canvas: add(element, "canvas", "plate") };
    });
    const marks = add(pane, "canvas", "marks");
    for (const plate of stack) {
      const label = add(pane, "span", plate.isDoubted ? "label doubted" : "label");
      label.textContent = plate.isDoubted ? `${plate.title} (alignment in doubt)` : plate.title;
    }
    return { element: pane, layers, marks };
  }

  // The number that shows the painting largest.
  #bestColumns(count) {
    const [, , width, height] = this.reference.place;
    const { clientWidth, clientHeight } = this.element;
    const zoom = (columns) =>
      Math.min(clientWidth / columns / width, clientHeight / Math.ceil(count / columns) / height);
    const choices = Array.from({ length: count }, (_, index) => index + 1);
    return choices.reduce((best, columns) => (zoom(columns) > zoom(best) ? columns : best));
  }
}

function drawFinding(context, view, finding, isChosen) {
  const unit = devicePixelRatio;
  const x = view.left + finding.anchor[0] * view.zoom;
  const y = view.top + finding.anchor[1] * view.zoom;
  const outline = new Path2D();
  if (finding.form === "point") outline.arc(x, y, POINT_RADIUS * unit, 0, 2 * Math.PI);
  else outline.addPath(finding.shape, new DOMMatrix([view.zoom, 0, 0, view.zoom, view.left, view.top]));
  strokeWithEdge(context, outline, finding.colour, isChosen ? 3.5 : 1.5);

  const label = [finding.number, x + POINT_RADIUS * unit, y - POINT_RADIUS * unit];
  Object.assign(context, { font: `bold ${13 * unit}px system-ui`, lineWidth: 3 * unit });
  Object.assign(context, { strokeStyle: "#000", fillStyle: finding.colour });
  context.strokeText(...label);
  context.fillText(...label);
}

function drawCrosshair(context, view, [x, y]) {
  const cross = new Path2D();
  const place = new DOMMatrix().translate(view.left + x * view.zoom, view.top + y * view.zoom).scale(devicePixelRatio);
  cross.addPath(new Path2D("M-14,0h10M4,0h10M0,-14v10M0,4v10"), place);
  strokeWithEdge(context, cross, "#fff", 1.5);
}

// The dark edge keeps a line visible on paint of its own colour.
function strokeWithEdge(context, path, colour, width) {
  Object.assign(context, { lineJoin: "round", strokeStyle: "#0009", lineWidth: (width + 2) * devicePixelRatio });
  context.stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: width * devicePixelRatio });
  context.stroke(path);
}
