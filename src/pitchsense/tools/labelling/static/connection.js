// Requests to the server of one set. Their URLs hold the set's id, so a server of another set rejects them.

export const RETRY_INTERVAL_MS = 1000;
const HEADER_TIMEOUT_MS = 3000;
const BODY_TIMEOUT_MS = 60_000; // An image may come through a slow SSH tunnel.
const PRECONDITION_FAILED = 412;

export class RequestError extends Error {
  /** `status` is the HTTP status, or 0 if there was no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get isRetryable() {
    return this.status === 0 || this.status === PRECONDITION_FAILED || this.status >= 500;
  }
}

export class Connection {
  #labelSet;

  constructor(labelSet) {
    this.#labelSet = labelSet;
  }

  /** Return the response body as a Blob. Throws RequestError. */
  async fetchBlob(path, options = {}) {
    const { id, name, restart_command: command } = this.#labelSet;
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), HEADER_TIMEOUT_MS);
    const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(BODY_TIMEOUT_MS)]);
    let response, reason;
    try {
      response = await fetch(`sets/${id}/${path}`, { ...options, signal }).finally(() => clearTimeout(timer));
      if (response.ok) return await response.blob();
      reason = await response.text();
    } catch {
      if (signal.aborted) throw new RequestError("the server does not respond; resume it, or check the connection", 0);
      throw new RequestError(`the server has stopped; run \`${command}\``, 0);
    }
    if (response.status === PRECONDITION_FAILED) reason += `, not ${name}; stop it and run \`${command}\``;
    throw new RequestError(reason, response.status);
  }
}
