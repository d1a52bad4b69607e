// Sends each change immediately, without waiting for the previous one: a queue would be lost when the tab closes.

import { RETRY_INTERVAL_MS } from "./connection.js";

export class Saver {
  #tabId = crypto.randomUUID();
  #unsavedReviews = new Set();
  #errorMessages = new Map();
  #savedRevisions = new Map();
  #connection;
  #onStatus;

  constructor(connection, onStatus) {
    this.#connection = connection;
    this.#onStatus = onStatus;
    addEventListener("beforeunload", (event) => {
      if (this.isBusy) event.preventDefault();
    });
  }

  get isBusy() {
    return this.#unsavedReviews.size > 0;
  }

  get errorMessage() {
    return this.#errorMessages.values().next().value ?? "";
  }

  /** `review` is the state of one image for one category. */
  saveReview(review) {
    if (!this.#savedRevisions.has(review)) this.#savedRevisions.set(review, review.revision);
    review.revision += 1;
    this.#unsavedReviews.add(review);
    this.#sendReview(review);
  }

  async #sendReview(review) {
    const { revision } = review;
    const body = JSON.stringify({ ...review, tab: this.#tabId, based_on: this.#savedRevisions.get(review) });
    const request = this.#connection.fetchBlob("change", { method: "POST", body, keepalive: true });
    const error = await request.then(() => null, (reason) => reason);
    if (!error) this.#savedRevisions.set(review, Math.max(revision, this.#savedRevisions.get(review)));
    if (this.#savedRevisions.get(review) === review.revision) {
      this.#unsavedReviews.delete(review);
      this.#errorMessages.delete(review);
    } else if (error?.isRetryable) {
      // Reported even if a later revision is pending, or continuous editing would postpone the report indefinitely.
      this.#errorMessages.set(review, `Not saved yet: ${error.message}. Keep this tab open until editing resumes.`);
      if (revision === review.revision) setTimeout(() => this.#sendReview(review), RETRY_INTERVAL_MS);
    } else if (error) {
      this.#errorMessages.set(review, `Not saved: ${error.message}. Reload the page.`);
    }
    this.#onStatus();
  }
}
