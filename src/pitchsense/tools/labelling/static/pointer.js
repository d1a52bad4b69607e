// Mouse and touch input on the canvas: dragging boxes, zooming and panning.

import { containsPoint, getCorners, getWidth, hasMinSize, makeBoxFromCorners, moveBox } from "./boxes.js";

const HANDLE_RADIUS_PX = 8; // On the screen.
const DRAG_THRESHOLD_PX = 2; // A shorter drag is a click, which only selects the box.
const WHEEL_ZOOM_RATE = 0.002; // Per pixel scrolled.
const TRACKPAD_PINCH_RATE = 0.01; // Browsers report such a pinch as a wheel with Ctrl, in small steps.
const MAX_WHEEL_EXPONENT = 0.4;

const getPosition = (event) => [event.offsetX, event.offsetY];
const computeDistance = ([x1, y1], [x2, y2]) => Math.hypot(x1 - x2, y1 - y2);
const computeCentroid = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export class PointerInput {
  drag = null; // The `index` of the box being dragged and, once it has moved, its `bbox`.
  isDrawMode = false; // Whether a drag draws a new box even inside another, as with Shift.
  #positions = new Map(); // Of the pressed pointers, by id.
  #isPanning = false;
  #viewport;
  #editor;

  constructor(canvas, viewport, editor, onChange) {
    this.#viewport = viewport;
    this.#editor = editor;
    const handlers = {
      pointerdown: this.#onPress, pointermove: this.#onMove, pointerup: this.#onRelease, pointercancel: this.#onRelease,
      wheel: this.#onWheel,
    };
    for (const [type, handler] of Object.entries(handlers)) {
      const onEvent = (event) => {
        if (type === "pointermove" && !this.#positions.has(event.pointerId)) return;
        handler.call(this, event);
        onChange();
      };
      canvas.addEventListener(type, onEvent, { passive: false });
    }
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  #onPress(event) {
    const position = getPosition(event);
    event.target.setPointerCapture(event.pointerId);
    this.#positions.set(event.pointerId, position);
    this.#isPanning = event.button !== 0 || this.#positions.size > 1;
    this.drag = null;
    if (this.#isPanning || !this.#editor.isEditable) return;
    const start = this.#viewport.convertToImage(position);
    const { image, review } = this.#editor;
    const target = event.shiftKey || this.isDrawMode ? null : this.#findDragTarget(start);
    if (target) this.#editor.boxIndex = target.index;
    const newBox = { index: review.boxes.length, computeBox: (end) => makeBoxFromCorners(start, end, image) };
    this.drag = { ...(target ?? newBox), pressPosition: position };
  }

  /** Return the narrowest box with a corner or its interior at `start`, and how it follows the pointer. */
  #findDragTarget(start) {
    const { image, review } = this.#editor;
    const { scale } = this.#viewport.getTransform();
    const [startX, startY] = start;
    const entries = [...review.boxes.entries()].toSorted(([, a], [, b]) => getWidth(a.bbox) - getWidth(b.bbox));
    for (const [index, { bbox }] of entries) {
      const radius = Math.min(HANDLE_RADIUS_PX / scale, getWidth(bbox) / 3); // Leaves a small box a draggable interior.
      const corners = getCorners(bbox);
      const corner = corners.findIndex((point) => computeDistance(point, start) <= radius);
      if (corner >= 0) return { index, computeBox: (end) => makeBoxFromCorners(corners[(corner + 2) % 4], end, image) };
      const computeBox = ([x, y]) => moveBox(bbox, x - startX, y - startY, image);
      if (containsPoint(bbox, start)) return { index, computeBox };
    }
    return null;
  }

  #onMove(event) {
    const { drag } = this;
    const position = getPosition(event);
    const before = [...this.#positions.values()];
    const after = [...this.#positions.set(event.pointerId, position).values()];
    if (this.#isPanning) {
      const [oldSpan, newSpan] = [before, after].map((points) => computeDistance(points[0], points.at(-1)));
      const anchor = this.#viewport.convertToImage(computeCentroid(before));
      this.#viewport.zoomAndPan(oldSpan ? newSpan / oldSpan : 1, anchor, computeCentroid(after));
    } else if (drag && (drag.bbox || computeDistance(position, drag.pressPosition) > DRAG_THRESHOLD_PX)) {
      drag.bbox = drag.computeBox(this.#viewport.convertToImage(position));
    }
  }

  #onRelease(event) {
    const { drag } = this;
    this.#positions.delete(event.pointerId);
    this.drag = null;
    if (event.type === "pointerup" && drag?.bbox && hasMinSize(drag.bbox)) {
      this.#editor.setBox(drag.index, drag.bbox);
    }
  }

  #onWheel(event) {
    event.preventDefault();
    const exponent = -event.deltaY * (event.ctrlKey ? TRACKPAD_PINCH_RATE : WHEEL_ZOOM_RATE);
    const factor = Math.exp(Math.sign(exponent) * Math.min(Math.abs(exponent), MAX_WHEEL_EXPONENT));
    const position = getPosition(event);
    this.#viewport.zoomAndPan(factor, this.#viewport.convertToImage(position), position);
  }
}
