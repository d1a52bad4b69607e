// The labelling page: its keys and buttons, and the text around the image.

import { getCenter, moveBox, resizeBox } from "./boxes.js";
import { canvas, drawView } from "./drawing.js";
import { Editor } from "./editor.js";
import { getKeyName } from "./keys.js";
import { PointerInput } from "./pointer.js";
import { Viewport } from "./viewport.js";

const KEY_ZOOM_FACTOR = 1.5;

const labelSet = await (await fetch("set")).json();
const viewport = new Viewport(canvas);
const editor = new Editor(labelSet, viewport, render);
const pointer = new PointerInput(canvas, viewport, editor, render);

const getCategory = () => editor.categories[editor.categoryIndex];

/** Zoom about the selected box, if there is one. */
function zoomView(factor) {
  const center = viewport.getCanvasCenter();
  const bbox = editor.selectedBox?.bbox;
  const anchor = bbox ? getCenter(bbox) : viewport.convertToImage(center);
  viewport.zoomAndPan(factor, anchor, center);
}

// `text` may be a function of the state.
const COMMANDS = [
  { keys: ["Enter"], text: "Accept, and go on", run: () => editor.acceptImage() },
  { keys: ["N"], text: () => `No ${getCategory()} here`, run: () => editor.acceptImage({ boxes: [] }) },
  { keys: ["X"], text: "Leave this image out", run: () => editor.acceptImage({ labelled: false }) },
  { keys: ["B"], text: "New box", run: () => editor.addBox() },
  {
    keys: ["O"], text: "Draw over boxes", run: () => (pointer.isDrawMode = !pointer.isDrawMode),
    isPressed: () => pointer.isDrawMode,
  },
  { keys: ["C"], text: "Choose the next box", run: () => editor.selectNextBox() },
  { keys: ["Delete", "Backspace"], text: "Delete the box", run: () => editor.deleteBox() },
  { keys: ["Z"], text: "Undo", run: () => editor.undo() },
  { keys: ["Y"], text: "Redo", run: () => editor.redo() },
  { keys: ["E"], text: "Zoom in", run: () => zoomView(KEY_ZOOM_FACTOR), repeats: true },
  { keys: ["Q"], text: "Zoom out", run: () => zoomView(1 / KEY_ZOOM_FACTOR), repeats: true },
  { keys: ["U"], text: "Next unreviewed", run: () => editor.showUnreviewed() },
  { keys: [",", "PageUp"], text: "Previous image", run: () => editor.showImage(editor.imageIndex - 1), repeats: true },
  { keys: [".", "PageDown"], text: "Next image", run: () => editor.showImage(editor.imageIndex + 1), repeats: true },
];
const CATEGORY_COMMANDS = editor.categories.map((name, index) => ({
  keys: index < 9 ? [String(index + 1)] : [],
  text: name,
  run: () => editor.selectCategory(index),
  isPressed: () => index === editor.categoryIndex,
}));
const ALL_COMMANDS = [...COMMANDS, ...CATEGORY_COMMANDS];
const ADJUSTMENTS = {
  ArrowLeft: [moveBox, -1, 0], ArrowRight: [moveBox, 1, 0], ArrowUp: [moveBox, 0, -1], ArrowDown: [moveBox, 0, 1],
  A: [resizeBox, -1, 0], D: [resizeBox, 1, 0], S: [resizeBox, 0, -1], W: [resizeBox, 0, 1],
  "-": [resizeBox, -2, -2], "+": [resizeBox, 2, 2], "=": [resizeBox, 2, 2],
};

function adjustBox(key, event) {
  if (!editor.selectedBox) return;
  const [transformBox, dx, dy] = ADJUSTMENTS[key];
  const step = event.shiftKey && /^\w/.test(key) ? 10 : 1; // Many layouts need Shift to type a symbol.
  const bbox = transformBox(editor.selectedBox.bbox, dx * step, dy * step, editor.image);
  editor.setBox(editor.boxIndex, bbox, event.repeat);
}

function onKey(event) {
  let key = getKeyName(event);
  if (key === "Z" && event.shiftKey) key = "Y";
  if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "Z" && key !== "Y")) return;
  if (key === "Enter" && event.target instanceof HTMLButtonElement) return;
  const command = ALL_COMMANDS.find(({ keys }) => keys.includes(key));
  if (!command && !ADJUSTMENTS[key]) return;
  event.preventDefault();
  if (pointer.drag) return;
  if (!command) adjustBox(key, event);
  else if (command.repeats || !event.repeat) command.run();
  render();
}

function formatReviewStatus() {
  const { reviewed, labelled, boxes } = editor.review;
  if (!reviewed) return "Unreviewed";
  if (!labelled) return "Left out";
  return boxes.length ? "Accepted" : `No ${getCategory()}`;
}

function render() {
  const { image, images, review, saver, loader } = editor;
  const { drag } = pointer;
  const boxes = drag?.bbox ? editor.getBoxesWith(drag.index, drag.bbox) : review.boxes;
  const box = boxes[drag?.bbox ? drag.index : editor.boxIndex];
  const reviewedCount = images.filter(({ reviews }) => reviews[editor.categoryIndex].reviewed).length;
  const score = box?.score ? `, ${box.score.toFixed(2)}` : "";
  const texts = {
    set: labelSet.name,
    "image-number": `${editor.imageIndex + 1} / ${images.length}`,
    name: `${image.recording}: ${image.source_name}`,
    review: formatReviewStatus(),
    zoom: viewport.zoom > 1 ? `Zoom ${viewport.zoom.toFixed(1)}×` : "",
    progress: `${reviewedCount === images.length ? "All" : `${reviewedCount} of`} ${images.length} reviewed`,
    saving: saver.errorMessage ? "Not saved" : saver.isBusy ? "Saving" : "Saved",
    box: box ? `Box ${boxes.indexOf(box) + 1} of ${boxes.length}: ${box.origin}${score}` : "No box",
    error: saver.errorMessage || loader.errorMessage,
  };
  for (const [id, text] of Object.entries(texts)) setText(document.getElementById(id), text);
  for (const { button, text, isPressed } of ALL_COMMANDS) {
    setText(button.firstChild, typeof text === "function" ? text() : text);
    if (isPressed) button.ariaPressed = String(isPressed());
  }
  document.title = `${labelSet.name}: ${getCategory()} - pitchsense label`;
  document.getElementById("error").hidden = !texts.error;
  document.getElementById("review").classList.toggle("reviewed", review.reviewed);
  canvas.classList.toggle("blocked", Boolean(saver.errorMessage));
  canvas.ariaBusy = String(!loader.isReviewable);
  const contextBoxes = image.reviews
    .filter((other) => other !== review)
    .flatMap((other) => other.boxes.map(({ bbox }) => ({ bbox, category: other.category })));
  const transform = viewport.getTransform();
  const { bitmap } = loader;
  drawView({ image, bitmap, transform, boxes, selectedBox: box, isReviewed: review.reviewed, contextBoxes });
}

/** Skips unchanged text, so that a retry does not clear the selection while the user copies a command. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function addButton(command, parentId) {
  const button = (command.button = document.createElement("button"));
  button.append(document.createElement("span"));
  if (command.keys[0]) button.append(Object.assign(document.createElement("kbd"), { textContent: command.keys[0] }));
  button.onmousedown = (event) => event.preventDefault(); // With the focus here, Enter would repeat this button.
  button.onclick = () => {
    if (!pointer.drag) command.run();
    render();
  };
  document.getElementById(parentId).append(button);
}

for (const command of COMMANDS) addButton(command, "commands");
for (const command of CATEGORY_COMMANDS) addButton(command, "categories");
document.getElementById("set").title = labelSet.path;
addEventListener("keydown", onKey);
new ResizeObserver(render).observe(canvas);
