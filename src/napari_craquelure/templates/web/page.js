// The page's state, which its address repeats, and the controls that show and change it.
"use strict";

const MODES = ["one", "curtain", "fade", "pair", "all"];
const MOST_MAGNIFIED = 32; // CSS pixels for each of the finest image's
const LONGEST_SCALE_BAR = 140; // CSS pixels
const FINDING_SURROUND = 2; // a chosen finding is seen with this many times its size,
const LEAST_SURROUND = 200; // and with at least so many of the reference's pixels
const ADDRESS_DELAY_MS = 300; // browsers limit how often the address may change
const MESSAGE_MS = 5000;

const byId = (id) => document.getElementById(id);

class Page {
  #pointer = null;
  #isWhole = false;
  #isScheduled = false;
  #addressTimer;
  #messageTimer;

  constructor(contents) {
    this.contents = contents;
    this.cache = new TileCache(
      () => this.#schedule(),
      () => this.say("Parts of an image are missing. Keep the whole folder together, and unzip it before you open it."),
    );
    this.plates = contents.plates.map((plate) => new Plate(plate, contents.tileSide, this.cache));
    this.reference = this.plates[0];
    this.stage = new Stage(byId("stage"), this.reference, contents.findings);
    this.followAddress();
  }

  get address() {
    const rounded = (value) => (typeof value === "number" ? Number(value.toFixed(3)) : value);
    const pairs = Object.entries(this.state).filter(([, value]) => value !== null);
    return `#${new URLSearchParams(pairs.map(([key, value]) => [key, rounded(value)]))}`;
  }

  // Whatever the address lacks, or has wrong, is as on first opening.
  followAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const oneOf = (key, choices, usual) => choices.find((choice) => `${choice}` === given.get(key)) ?? usual;
    const number = (key, usual) => (Number.isFinite(parseFloat(given.get(key))) ? parseFloat(given.get(key)) : usual);
    const titles = this.plates.map((plate) => plate.title);
    this.state = {
      mode: oneOf("mode", MODES, titles.length > 1 ? "curtain" : "one"),
      first: oneOf("first", titles, titles[0]),
      second: oneOf("second", titles, titles[1] ?? titles[0]),
      amount: number("amount", 0.5),
      marks: oneOf("marks", [true, false], true),
      finding: oneOf("finding", this.contents.findings.map((finding) => finding.number), null),
      levels: oneOf("levels", this.contents.views.map((view) => view.name), null),
    };
    this.stage.arrange(this.#stacks);
    const whole = this.stage.fitting(this.reference.place);
    this.change({ x: number("x", whole.x), y: number("y", whole.y), span: number("span", whole.span) });
  }

  change(changes) {
    const state = Object.assign(this.state, changes);
    const [, , width, height] = this.reference.place;
    this.stage.arrange(this.#stacks);
    state.amount = clamp(state.amount, 0, 1);
    state.x = clamp(state.x, 0, width);
    state.y = clamp(state.y, 0, height);
    state.span = this.#allowedSpan(state.span);
    this.#isWhole = Object.entries(this.stage.fitting(this.reference.place)).every(
      ([key, value]) => Math.abs(state[key] - value) < 0.01,
    );
    this.#schedule();
    clearTimeout(this.#addressTimer);
    this.#addressTimer = setTimeout(() => history.replaceState(null, "", this.address), ADDRESS_DELAY_MS);
  }

  // For changes that may give the panes another shape. A painting that was fitted stays fitted.
  rearrange(changes) {
    const wasWhole = this.#isWhole;
    this.change(changes);
    if (wasWhole) this.fit();
  }

  // A detail that is out of view would look as if it were missing.
  chooseImage(role, title) {
    this.rearrange({ [role]: title });
    const { place } = this.#plate(title);
    const [x, y, width, height] = place;
    const isInside = this.state.x > x && this.state.x < x + width && this.state.y > y && this.state.y < y + height;
    const isDetail = width * height < 0.5 * this.reference.width * this.reference.height;
    if (isDetail && (this.#isWhole || !isInside)) this.change(this.stage.fitting(place));
  }

  pan(right, down) {
    const zoom = this.stage.zoom(this.state);
    this.change({ x: this.state.x + right / zoom, y: this.state.y + down / zoom });
  }

  // The spot of the window that is given stays where it is.
  zoom(ratio, spot) {
    const { x, y, span } = this.state;
    const [fixedX, fixedY] = spot ? this.stage.placeAt(this.state, ...spot) : [x, y];
    const shrink = this.#allowedSpan(span / ratio) / span;
    this.change({ x: fixedX + (x - fixedX) * shrink, y: fixedY + (y - fixedY) * shrink, span: span * shrink });
  }

  fit() {
    this.change(this.stage.fitting(this.reference.place));
  }

  showActualSize() {
    const finest = Math.min(...this.#stacks.flat().map((plate) => plate.step));
    this.zoom(1 / (finest * devicePixelRatio * this.stage.zoom(this.state)));
  }

  slide(share) {
    this.change({ amount: this.state.amount + share });
  }

  point(spot) {
    this.#pointer = spot;
    if (this.#stacks.length > 1) this.#schedule();
  }

  pick(spot) {
    const finding = this.state.marks && this.stage.findingAt(this.state, this.stage.placeAt(this.state, ...spot));
    this.change({ finding: finding ? finding.number : null });
    if (!finding) return;
    this.showNotes(true);
    document.querySelector(`[data-finding="${finding.number}"]`).scrollIntoView({ block: "nearest" });
  }

  // With the image that it was seen in.
  goToFinding(number) {
    const { box, image } = this.contents.findings.find((finding) => finding.number === number);
    const seenIn = this.plates.find((plate) => plate.name === image);
    const isShown = this.#stacks.flat().some((plate) => plate.name === image);
    if (seenIn && !isShown) this.change({ second: seenIn.title });
    const { x, y, span } = this.stage.fitting(box);
    const surround = Math.max(FINDING_SURROUND * span, LEAST_SURROUND * Math.min(1, seenIn?.step ?? 1));
    this.change({ x, y, span: surround, finding: number, marks: true });
  }

  goToView(index) {
    const view = this.contents.views[index];
    this.change({ ...view.state, finding: null, levels: view.name });
    if (!view.state.span) this.fit();
  }

  showNotes(areShown) {
    byId("notes").hidden = !areShown;
    byId("toggle").setAttribute("aria-expanded", areShown);
  }

  async copyLink() {
    history.replaceState(null, "", this.address);
    try {
      await navigator.clipboard.writeText(location.href);
      this.say("The link to this view is copied.");
    } catch {
      prompt("The link to this view:", location.href); // plain http has no clipboard
    }
  }

  say(text) {
    byId("message").textContent = text;
    clearTimeout(this.#messageTimer);
    this.#messageTimer = setTimeout(() => (byId("message").textContent = ""), MESSAGE_MS);
  }

  #plate(title) {
    return this.plates.find((plate) => plate.title === title);
  }

  // The plates of each pane. Among all images, a cube shows the band that was chosen, or else its first.
  get #stacks() {
    const first = this.#plate(this.state.first);
    const second = this.#plate(this.state.second);
    if (this.state.mode === "one") return [[second]];
    if (this.state.mode === "pair") return [[first], [second]];
    if (this.state.mode !== "all") return [[first, second]];
    const names = new Set(this.plates.map((plate) => plate.name));
    return [...names].map((name) => [[second, first, ...this.plates].find((plate) => plate.name === name)]);
  }

  #allowedSpan(span) {
    const { width, height } = this.stage.paneBox;
    const finest = Math.min(...this.plates.map((plate) => plate.step));
    const widest = 2 * Math.max(this.reference.width, this.reference.height);
    return clamp(span, (finest * Math.min(width, height)) / MOST_MAGNIFIED, widest);
  }

  #schedule() {
    byId("stage").setAttribute("aria-busy", true);
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      const pointer = this.#pointer && this.stage.placeAt(this.state, ...this.#pointer);
      this.stage.draw(this.state, (plate) => this.#filterOf(plate), pointer);
      this.cache.endFrame();
      this.#showControls();
      this.#showScaleBar();
      byId("stage").setAttribute("aria-busy", this.cache.isLoading);
    });
  }

  // The levels of the saved view that was last opened.
  #filterOf(plate) {
    const view = this.contents.views.findIndex(({ name }) => name === this.state.levels);
    const id = `curve-${view}-${this.plates.indexOf(plate)}`;
    return byId(id) ? `url(#${id})` : "";
  }

  #showControls() {
    const { mode, amount, marks, finding } = this.state;
    for (const key of ["mode", "first", "second", "amount"]) byId(key).value = this.state[key];
    byId("first").hidden = mode === "one" || mode === "all";
    byId("second").hidden = mode === "all";
    byId("amount").hidden = mode !== "curtain" && mode !== "fade";
    byId("curtain").hidden = mode !== "curtain";
    byId("curtain").style.left = `${100 * amount}%`;
    byId("levels").hidden = !this.plates.some((plate) => this.#filterOf(plate));
    if (byId("marks")) byId("marks").checked = marks;
    for (const entry of document.querySelectorAll("[data-finding]")) {
      entry.setAttribute("aria-current", Number(entry.dataset.finding) === finding);
    }
  }

  #showScaleBar() {
    const { pixelSizeMm } = this.contents;
    const unitsPerPixel = (pixelSizeMm ?? 1) / this.stage.zoom(this.state);
    const longest = LONGEST_SCALE_BAR * unitsPerPixel;
    const decade = 10 ** Math.floor(Math.log10(longest));
    const length = [5, 2, 1].map((digit) => digit * decade).find((round) => round <= longest) ?? decade;
    byId("scale").textContent = `${Number(length.toPrecision(1))} ${pixelSizeMm ? "mm" : "px"}`;
    byId("scale").style.width = `${length / unitsPerPixel}px`;
  }
}

function connectControls(page) {
  const clicks = {
    in: () => page.zoom(ZOOM_STEP),
    out: () => page.zoom(1 / ZOOM_STEP),
    fit: () => page.fit(),
    actual: () => page.showActualSize(),
    levels: () => page.change({ levels: null }),
    copy: () => page.copyLink(),
    toggle: () => page.showNotes(byId("notes").hidden),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  byId("mode").addEventListener("change", ({ target }) => page.rearrange({ mode: target.value }));
  for (const role of ["first", "second"]) {
    byId(role).addEventListener("change", ({ target }) => page.chooseImage(role, target.value));
  }
  byId("amount").addEventListener("input", ({ target }) => page.change({ amount: target.valueAsNumber }));
  byId("marks")?.addEventListener("change", ({ target }) => page.change({ marks: target.checked }));
  for (const entry of document.querySelectorAll("[data-finding]")) {
    entry.addEventListener("click", () => page.goToFinding(Number(entry.dataset.finding)));
  }
  for (const entry of document.querySelectorAll("[data-view]")) {
    entry.addEventListener("click", () => page.goToView(Number(entry.dataset.view)));
  }
  for (const swatch of document.querySelectorAll("[data-colour]")) swatch.style.background = swatch.dataset.colour;
}

const page = new Page(JSON.parse(byId("contents").textContent));
page.showNotes(matchMedia("(min-width: 1000px)").matches);
connectControls(page);
steerByPointer(byId("stage"), page);
steerByWheel(document.querySelector("main"), page);
steerCurtain(byId("curtain"), page);
steerByKeys(page);
addEventListener("hashchange", () => page.followAddress());
new ResizeObserver(() => page.rearrange({})).observe(byId("stage"));
