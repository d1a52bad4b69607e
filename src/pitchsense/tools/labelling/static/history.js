// Undo and redo. A step holds the state to restore: from before the change for undo, and from after it for redo.

const copyState = ({ boxes, reviewed, labelled }) => ({ boxes, reviewed, labelled });

export class History {
  #undoSteps = [];
  #redoSteps = [];

  /** Call before `review` changes. With `isRepeat`, as for a held key, the change joins the previous step. */
  recordStep(review, selection, isRepeat) {
    this.#redoSteps = [];
    if (isRepeat && this.#undoSteps.at(-1)?.review === review) return;
    this.#undoSteps.push({ review, selection, state: copyState(review) });
  }

  /** Restore the review of the last step, and return that step, if there is one. */
  undo() {
    return this.#moveStep(this.#undoSteps, this.#redoSteps);
  }

  redo() {
    return this.#moveStep(this.#redoSteps, this.#undoSteps);
  }

  #moveStep(source, target) {
    const step = source.pop();
    if (step) {
      target.push({ ...step, state: copyState(step.review) });
      Object.assign(step.review, step.state);
    }
    return step;
  }
}
