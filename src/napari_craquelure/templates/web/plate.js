// One picture's IIIF tiles: which are needed, loading them, and drawing them.
// These are classic scripts, and tiles are never read back, because a page opened from disk may do neither.
"use strict";

const SPARE_TILES = 96; // kept out of view, at 1 MB each
const PIXELS_SHOW_FROM = 4; // device pixels for each of the picture's

class TileCache {
  #tiles = new Map(); // by address, the least recently used first
  #frame = 0;

  constructor(onLoad, onError) {
    this.onLoad = onLoad;
    this.onError = onError;
  }

  get isLoading() {
    return [...this.#tiles.values()].some((tile) => tile.isLoading);
  }

  // What can be drawn, if it is there. With `load`, it is fetched if it is not.
  get(address, maskAddress, load) {
    const tile = this.#tiles.get(address) ?? (load ? this.#fetch(address, maskAddress) : null);
    if (!tile) return null;
    tile.frame = this.#frame;
    this.#tiles.delete(address);
    this.#tiles.set(address, tile);
    return tile.picture;
  }

  // Gives up on tiles that went out of view before they came, so that they don't hold up those in view.
  endFrame() {
    const unused = [...this.#tiles].filter(([, tile]) => tile.frame < this.#frame);
    unused.forEach(([address, tile], index) => {
      if (tile.picture && index >= unused.length - SPARE_TILES) return;
      if (tile.isLoading) tile.parts.forEach((part) => part.removeAttribute("src"));
      tile.isLoading = false;
      this.#tiles.delete(address);
    });
    this.#frame += 1;
  }

  #fetch(...addresses) {
    const parts = addresses.filter(Boolean).map((src) => Object.assign(new Image(), { src }));
    const arrivals = parts.map((part) => new Promise((onload, onerror) => Object.assign(part, { onload, onerror })));
    const tile = { parts, picture: null, isLoading: true };
    Promise.all(arrivals)
      .then(
        () => (tile.picture = parts.length > 1 ? cutOut(...parts) : parts[0]),
        () => tile.isLoading && this.onError(),
      )
      .finally(() => {
        tile.isLoading = false;
        this.onLoad();
      });
    return tile;
  }
}

function cutOut(picture, mask) {
  const canvas = Object.assign(document.createElement("canvas"), { width: picture.width, height: picture.height });
  const context = canvas.getContext("2d");
  context.drawImage(picture, 0, 0);
  context.globalCompositeOperation = "destination-in";
  context.drawImage(mask, 0, 0);
  return canvas;
}

class Plate {
  constructor(description, tileSide, cache) {
    Object.assign(this, description, { tileSide, cache });
    this.masked = new Set(description.masked);
    this.empty = new Set(description.empty);
  }

  // The side of its pixels, in the reference's.
  get step() {
    return this.place[2] / this.width;
  }

  // `view` has the device pixels for each of the reference's as `zoom`, and where its corner lies as `left` and `top`.
  draw(context, view) {
    const [x, y, width, height] = this.place;
    const own = {
      left: view.left + x * view.zoom,
      top: view.top + y * view.zoom,
      zoomX: (view.zoom * width) / this.width,
      zoomY: (view.zoom * height) / this.height,
    };
    const factor = clamp(2 ** Math.floor(Math.log2(1.2 / own.zoomX)), 1, this.topFactor);
    const side = this.tileSide * factor;
    const inView = (start, zoom, shown, length) => {
      const first = Math.max(0, Math.floor(-start / zoom / side));
      const end = Math.ceil(Math.min(length, (shown - start) / zoom) / side);
      return Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
    };
    context.imageSmoothingEnabled = own.zoomX < PIXELS_SHOW_FROM;
    this.#picture(this.topFactor, 0, 0, true);
    for (const row of inView(own.top, own.zoomY, context.canvas.height, this.height)) {
      for (const column of inView(own.left, own.zoomX, context.canvas.width, this.width)) {
        if (!this.empty.has(`${factor}-${column}-${row}`)) this.#drawTile(context, own, factor, column, row);
      }
    }
  }

  // Until a tile has come, its part of the nearest coarser one stands in.
  #drawTile(context, own, factor, column, row) {
    const [x, y, width, height] = this.#region(factor, column, row);
    // Whole device pixels, or seams would show between tiles.
    const left = Math.round(own.left + x * own.zoomX);
    const top = Math.round(own.top + y * own.zoomY);
    const right = Math.round(own.left + (x + width) * own.zoomX);
    const bottom = Math.round(own.top + (y + height) * own.zoomY);
    for (let coarser = factor; coarser <= this.topFactor; coarser *= 2) {
      const side = this.tileSide * coarser;
      const picture = this.#picture(coarser, Math.floor(x / side), Math.floor(y / side), coarser === factor);
      if (!picture) continue;
      const source = [x % side, y % side, width, height].map((length) => length / coarser);
      context.drawImage(picture, ...source, left, top, right - left, bottom - top);
      return;
    }
  }

  #region(factor, column, row) {
    const side = this.tileSide * factor;
    const x = column * side;
    const y = row * side;
    return [x, y, Math.min(side, this.width - x), Math.min(side, this.height - y)];
  }

  #picture(factor, column, row, load) {
    const region = this.#region(factor, column, row);
    const size = region.slice(2).map((length) => Math.ceil(length / factor));
    const address = `${this.folder}/${factor === this.topFactor ? "full" : region}/${size}/0/default.jpg`;
    const key = `${factor}-${column}-${row}`;
    return this.cache.get(address, this.masked.has(key) && `${this.folder}/masks/${key}.png`, load);
  }
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
