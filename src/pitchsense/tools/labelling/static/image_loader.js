// Loads the current image, and retries until it arrives or another is requested.

import { RETRY_INTERVAL_MS, RequestError } from "./connection.js";

// An earlier review is ignored: it is a repeated key or a double click that was meant for the previous image.
const MIN_DISPLAY_MS = 250;

export class ImageLoader {
  bitmap = null;
  isReviewable = false;
  errorMessage = "";
  #requestCount = 0;
  #timer;
  #connection;
  #onStatus;

  constructor(connection, onStatus) {
    this.#connection = connection;
    this.#onStatus = onStatus;
  }

  loadImage(fileName) {
    clearTimeout(this.#timer);
    this.bitmap?.close();
    Object.assign(this, { bitmap: null, isReviewable: false, errorMessage: "" });
    this.#fetchImage(fileName, ++this.#requestCount);
  }

  async #fetchImage(fileName, requestNumber) {
    try {
      const blob = await this.#connection.fetchBlob(`images/${encodeURIComponent(fileName)}`);
      const bitmap = await createImageBitmap(blob);
      if (requestNumber !== this.#requestCount) return bitmap.close();
      Object.assign(this, { bitmap, errorMessage: "" });
      this.#timer = setTimeout(() => {
        this.isReviewable = true;
        this.#onStatus();
      }, MIN_DISPLAY_MS);
    } catch (error) {
      if (requestNumber !== this.#requestCount) return;
      const cause = error instanceof RequestError ? error.message : `images/${fileName} is damaged`;
      this.errorMessage = `This image cannot be loaded: ${cause}.`;
      this.#timer = setTimeout(() => this.#fetchImage(fileName, requestNumber), RETRY_INTERVAL_MS);
    }
    this.#onStatus();
  }
}
