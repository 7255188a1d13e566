// The records in localStorage. Readers' work is in this format, so every later edition of the book
// must still read it. tests/book/stored_version_1.json is a sample. Each record is a JSON object
// with a `version`. After "minillm-book/03/", the keys and their other fields are:
//
//   work        `text`: the file. `blank`: the blank file from which it was started
//   earlier/ID  `text`; `time`, in milliseconds since 1970; and `reason`, which is "reset", "load",
//               "restore", "other tab" or "unreadable"
//   hints/TASK  `shown`: how many hints were shown
//   result      `done`: whether the last run passed every task
//
// The page does not overwrite `work` of a higher version. If it cannot read `work`, it copies it
// to `earlier/ID`.

export const VERSION = 1;
const PREFIX = "minillm-book/";

export function keyOf(chapter, name) {
  return `${PREFIX}${chapter}/${name}`;
}

export function encode(fields) {
  return JSON.stringify({ version: VERSION, ...fields });
}

/** The record, of whichever version, or null if `stored` is not one. */
export function decode(stored) {
  try {
    const record = JSON.parse(stored);
    return Number.isInteger(record?.version) ? record : null;
  } catch {
    return null;
  }
}

/** The stored string. It is null if there is none, or if the browser forbids storage. */
export function readString(key) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** The record, if there is one that this edition understands. */
export function read(key) {
  const record = decode(readString(key));
  return record?.version === VERSION ? record : null;
}

export function keysUnder(prefix = PREFIX) {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  } catch {
    return [];
  }
}

/** For records that are only a convenience. The editor reports a storage that does not work. */
export function writeIfPossible(key, fields) {
  try {
    localStorage.setItem(key, encode(fields));
  } catch {}
}
