// Box geometry. A box is [left, top, width, height] in image pixels, and stays inside its image.

const MIN_SIDE_PX = 2;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const roundBox = (box) => box.map((value) => Math.round(value * 100) / 100);

export function moveBox([left, top, width, height], dx, dy, image) {
  const x = clamp(left + dx, 0, image.width - width);
  const y = clamp(top + dy, 0, image.height - height);
  return roundBox([x, y, width, height]);
}

/** Return the box enlarged by `dx` and `dy` about its center. */
export function resizeBox([left, top, width, height], dx, dy, image) {
  const newWidth = Math.min(Math.max(width + dx, MIN_SIDE_PX), image.width);
  const newHeight = Math.min(Math.max(height + dy, MIN_SIDE_PX), image.height);
  return moveBox([left, top, newWidth, newHeight], (width - newWidth) / 2, (height - newHeight) / 2, image);
}

/** Return the box with the opposite corners `a` and `b`. */
export function makeBoxFromCorners(a, b, image) {
  const xs = [a, b].map(([x]) => clamp(x, 0, image.width));
  const ys = [a, b].map(([, y]) => clamp(y, 0, image.height));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return roundBox([left, top, Math.max(...xs) - left, Math.max(...ys) - top]);
}

/** Return the corners clockwise, so that indices two apart are opposite corners. */
export function getCorners([left, top, width, height]) {
  return [[left, top], [left + width, top], [left + width, top + height], [left, top + height]];
}

export function getCenter([left, top, width, height]) {
  return [left + width / 2, top + height / 2];
}

export const getWidth = ([, , width]) => width;
export const hasMinSize = ([, , width, height]) => width >= MIN_SIDE_PX && height >= MIN_SIDE_PX;

export function containsPoint([left, top, width, height], [x, y]) {
  return x >= left && x <= left + width && y >= top && y <= top + height;
}
