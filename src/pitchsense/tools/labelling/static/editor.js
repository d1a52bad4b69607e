// The page's state, and every change to it. One category is edited at a time.

import { clamp, resizeBox } from "./boxes.js";
import { Connection } from "./connection.js";
import { History } from "./history.js";
import { ImageLoader } from "./image_loader.js";
import { Saver } from "./saver.js";

export class Editor {
  imageIndex = -1;
  categoryIndex;
  boxIndex = 0;
  #history = new History();
  #lastBoxes = []; // The last accepted box of each category.
  #viewport;

  constructor(labelSet, viewport, onStatus) {
    const connection = new Connection(labelSet);
    this.images = labelSet.images;
    this.categories = labelSet.categories;
    this.categoryIndex = labelSet.initial_category_index;
    this.saver = new Saver(connection, onStatus);
    this.loader = new ImageLoader(connection, onStatus);
    this.#viewport = viewport;
    this.showImage(this.#findUnreviewed() ?? 0);
  }

  get image() {
    return this.images[this.imageIndex];
  }

  get review() {
    return this.image.reviews[this.categoryIndex];
  }

  get selectedBox() {
    return this.review.boxes[this.boxIndex];
  }

  /** False until the image is displayed, and while saving fails, because further edits could be lost. */
  get isEditable() {
    return Boolean(this.loader.bitmap) && !this.saver.errorMessage;
  }

  showImage(index) {
    index = clamp(index, 0, this.images.length - 1);
    if (index === this.imageIndex) return;
    [this.imageIndex, this.boxIndex] = [index, 0];
    this.#viewport.fitImage(this.image);
    this.loader.loadImage(this.image.file_name);
  }

  showUnreviewed() {
    this.showImage(this.#findUnreviewed() ?? this.imageIndex);
  }

  #findUnreviewed() {
    const indices = [...this.images.keys()].filter((index) => !this.images[index].reviews[this.categoryIndex].reviewed);
    return indices.find((index) => index > this.imageIndex) ?? indices[0];
  }

  selectCategory(index) {
    [this.categoryIndex, this.boxIndex] = [index, 0];
  }

  selectNextBox() {
    this.boxIndex = (this.boxIndex + 1) % (this.review.boxes.length || 1);
  }

  acceptImage(update = {}) {
    if (!this.isEditable || !this.loader.isReviewable) return;
    this.#applyChange({ reviewed: true, labelled: true, ...update });
    if (this.selectedBox) this.#lastBoxes[this.categoryIndex] = this.selectedBox.bbox;
    this.showUnreviewed();
  }

  /** Return the boxes with `bbox` at `index`, which may be one past the last. */
  getBoxesWith(index, bbox) {
    const origin = (this.review.boxes[index]?.origin ?? "drawn") === "drawn" ? "drawn" : "corrected";
    return this.review.boxes.toSpliced(index, 1, { bbox, origin });
  }

  setBox(index, bbox, isRepeat = false) {
    if (!this.isEditable) return;
    this.#applyChange({ boxes: this.getBoxesWith(index, bbox) }, isRepeat);
    this.boxIndex = index;
  }

  addBox() {
    const { image } = this;
    // In a video, an object is probably near its position in the previous frame.
    const bbox = this.#lastBoxes[this.categoryIndex] ?? [image.width / 2 - 20, image.height / 2 - 20, 40, 40];
    this.setBox(this.review.boxes.length, resizeBox(bbox, 0, 0, image));
  }

  deleteBox() {
    if (!this.isEditable || !this.selectedBox) return;
    this.#applyChange({ boxes: this.review.boxes.toSpliced(this.boxIndex, 1) });
    this.boxIndex = 0;
  }

  undo() {
    if (!this.saver.errorMessage) this.#showStep(this.#history.undo());
  }

  redo() {
    if (!this.saver.errorMessage) this.#showStep(this.#history.redo());
  }

  #showStep(step) {
    if (!step) return;
    this.showImage(step.selection.imageIndex);
    Object.assign(this, step.selection);
    if (!this.selectedBox) this.boxIndex = 0;
    this.saver.saveReview(step.review);
  }

  #applyChange(update, isRepeat = false) {
    const { imageIndex, categoryIndex, boxIndex, review } = this;
    this.#history.recordStep(review, { imageIndex, categoryIndex, boxIndex }, isRepeat);
    this.saver.saveReview(Object.assign(review, update));
  }
}
