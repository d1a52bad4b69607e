// The zoom and pan of the image in the canvas. Canvas positions are in CSS pixels.

import { clamp } from "./boxes.js";

const MAX_SCALE = 32; // CSS pixels per image pixel.

export class Viewport {
  zoom = 1; // 1 fits the whole image.
  #center; // The image point at the canvas's center.
  #canvas;
  #image;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  fitImage(image) {
    this.#image = image;
    this.zoom = 1;
    this.#center = [image.width / 2, image.height / 2];
  }

  /** Return the scale and offset from image to canvas. On each axis, the image fills the canvas or is centered. */
  getTransform() {
    const { clientWidth, clientHeight } = this.#canvas;
    const { width, height } = this.#image;
    const scale = this.zoom * Math.min(clientWidth / width, clientHeight / height);
    const computeOffset = (canvasSize, imageSize, center) => {
      const margin = canvasSize - scale * imageSize;
      return margin >= 0 ? margin / 2 : clamp(canvasSize / 2 - scale * center, margin, 0);
    };
    const [centerX, centerY] = this.#center;
    return { scale, x: computeOffset(clientWidth, width, centerX), y: computeOffset(clientHeight, height, centerY) };
  }

  convertToImage([canvasX, canvasY]) {
    const { scale, x, y } = this.getTransform();
    return [(canvasX - x) / scale, (canvasY - y) / scale];
  }

  getCanvasCenter() {
    return [this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2];
  }

  /** Multiply the zoom by `factor`, and pan so that `imagePoint` is at `canvasPoint`. */
  zoomAndPan(factor, imagePoint, canvasPoint) {
    const fitScale = this.getTransform().scale / this.zoom;
    this.zoom = clamp(this.zoom * factor, 1, Math.max(MAX_SCALE / fitScale, 1));
    const canvasCenter = this.getCanvasCenter();
    const scale = this.zoom * fitScale;
    this.#center = imagePoint.map((value, axis) => value + (canvasCenter[axis] - canvasPoint[axis]) / scale);
  }
}
