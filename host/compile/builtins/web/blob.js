// Blob and File. Their bytes never change, so slices and copies share them.

import { blobContents, bytesOf, bytesOfBlob, encodeText, extensions, isBlob, joinBytes, web, withoutMark } from "tenon:prelude";
import { dictionary, expose, requireArguments, sequence, usvString } from "./webidl.js";

export { bytesOfBlob };

function typeOf(type = "") {
  type = `${type}`;
  return /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
}

/** A part as a Blob, bytes or a string. Bytes are copied only later, as the standard says. */
function partOf(part) {
  return isBlob(part) || part instanceof ArrayBuffer || ArrayBuffer.isView(part) ? part : usvString(part);
}

function join(parts, endings) {
  if (parts.length === 1 && isBlob(parts[0])) return bytesOfBlob(parts[0]);
  return joinBytes(parts.map((part) => {
    if (typeof part !== "string") return isBlob(part) ? bytesOfBlob(part) : bytesOf(part);
    return encodeText(endings === "native" ? part.replace(/\r\n?/g, "\n") : part);
  }));
}

/** Rounds as Web IDL's `[Clamp]` does: a half goes to the even neighbour. */
function positionOf(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

export class Blob {
  #type;

  constructor(parts = [], options = undefined) {
    const converted = [];
    for (const part of sequence(parts)) converted.push(partOf(part));
    const { endings: given = "transparent" } = dictionary(options);
    const endings = `${given}`;
    if (endings !== "transparent" && endings !== "native") throw new TypeError('`endings` is "transparent" or "native"');
    this.#type = typeOf(options?.type);
    blobContents.set(this, join(converted, endings));
  }

  get size() {
    return bytesOfBlob(this).length;
  }

  get type() {
    return this.#type;
  }

  slice(start = 0, end = Infinity, type = "") {
    return blobOf(bytesOfBlob(this).subarray(positionOf(start), positionOf(end)), type);
  }

  /** The word `stream` loads the module of streams. */
  stream() {
    return extensions.streamOfBytes(bytesOfBlob(this));
  }

  async text() {
    return withoutMark(web.decodeText(bytesOfBlob(this), "utf-8", false));
  }

  async arrayBuffer() {
    return bytesOfBlob(this).slice().buffer;
  }

  async bytes() {
    return bytesOfBlob(this).slice();
  }
}

export class File extends Blob {
  #name;
  #lastModified;

  constructor(parts, name, options = undefined) {
    requireArguments("File", arguments.length, 2);
    super(sequence(parts), options);
    this.#name = usvString(name);
    const lastModified = options?.lastModified;
    if (lastModified !== undefined) this.#lastModified = Math.trunc(lastModified) || 0;
  }

  get name() {
    return this.#name;
  }

  /** The clock is read only if the time is wanted, because each reading is recorded. */
  get lastModified() {
    return (this.#lastModified ??= Date.now());
  }
}

/** A Blob that takes over these bytes, without copying them. */
export function blobOf(bytes, type) {
  const blob = new Blob([], { type });
  blobContents.set(blob, bytes);
  return blob;
}

/** A File that takes over these bytes, without copying them. */
export function fileOf(bytes, name, type) {
  return new File([blobOf(bytes)], name, { type });
}

extensions.cloneBlob = (blob) => (blob instanceof File ? new File([blob], blob.name, blob) : new Blob([blob], blob));

expose({ Blob, File });
