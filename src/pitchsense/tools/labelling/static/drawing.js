// Draws the image with its boxes, and the selected box enlarged.

import { getCorners } from "./boxes.js";

const PROPOSED_COLOR = "#ffd23f";
const CONFIRMED_COLOR = "#5ce1ff";
const CONTEXT_COLOR = "#ff9de2";

export const canvas = document.getElementById("image");
const magnifier = document.getElementById("magnifier");

/** `contextBoxes` are those of the other categories. */
export function drawView({ image, bitmap, transform, boxes, selectedBox, isReviewed, contextBoxes }) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [mainContext, magnifierContext] = [canvas, magnifier].map((element) => element.getContext("2d"));
  magnifierContext.reset();
  if (!bitmap) return;
  mainContext.scale(devicePixelRatio, devicePixelRatio);
  drawImage(mainContext, transform, image, bitmap);
  drawContextBoxes(mainContext, transform, contextBoxes);
  drawBoxes(mainContext, transform, boxes, isReviewed, selectedBox);
  if (!selectedBox) return;
  const [left, top, width, height] = selectedBox.bbox;
  const scale = Math.min(magnifier.width / (width + 2), magnifier.height / (height + 2)) / 1.6;
  const x = magnifier.width / 2 - scale * (left + width / 2);
  const y = magnifier.height / 2 - scale * (top + height / 2);
  drawImage(magnifierContext, { scale, x, y }, image, bitmap);
  drawBoxes(magnifierContext, { scale, x, y }, [selectedBox], isReviewed);
}

function convertToCanvas([left, top, width, height], { scale, x, y }) {
  return [x + scale * left, y + scale * top, scale * width, scale * height];
}

function drawImage(context, transform, image, bitmap) {
  context.drawImage(bitmap, ...convertToCanvas([0, 0, image.width, image.height], transform));
}

function drawContextBoxes(context, transform, boxes) {
  Object.assign(context, { strokeStyle: CONTEXT_COLOR, fillStyle: CONTEXT_COLOR, font: "12px system-ui" });
  for (const { bbox, category } of boxes) {
    const [left, top, width, height] = convertToCanvas(bbox, transform);
    context.strokeRect(left, top, width, height);
    context.fillText(category, left + 3, top + 13);
  }
}

function drawBoxes(context, transform, boxes, isReviewed, selectedBox) {
  for (const box of boxes) {
    const canvasBox = convertToCanvas(box.bbox, transform);
    const isProposed = box.origin === "model-labelled" && !isReviewed;
    const color = isProposed ? PROPOSED_COLOR : CONFIRMED_COLOR;
    context.setLineDash(isProposed ? [6, 4] : []);
    // The dark edge keeps a box visible on white lines.
    for (const [strokeStyle, lineWidth] of [["#000", 4], [color, 2]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...canvasBox);
    }
    context.fillStyle = color;
    if (box === selectedBox) for (const [u, v] of getCorners(canvasBox)) context.fillRect(u - 4, v - 4, 8, 8);
  }
}
