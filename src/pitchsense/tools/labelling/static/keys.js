// Maps a keyboard event to the name of a shortcut, on any layout.

const PUNCTUATION_BY_CODE = { Comma: ",", Period: ".", Minus: "-", Equal: "=" };

/** Return the character typed, in upper case. A letter of a non-Latin script counts as the US key in its position. */
export function getKeyName({ key, code }) {
  const isNonLatin = /[\p{L}\p{M}]/u.test(key) && !/\p{Script=Latin}/u.test(key);
  const isHebrewW = code === "KeyW" && key === "'"; // That layout has no letter there.
  if (isNonLatin || isHebrewW) return PUNCTUATION_BY_CODE[code] ?? code.replace(/^(Key|Digit)/, "");
  // The digit row of AZERTY and others types symbols without Shift.
  if (code.startsWith("Digit") && !/^[-+=\d]$/.test(key)) return code.at(-1);
  return key.length === 1 ? key.toUpperCase() : key;
}
