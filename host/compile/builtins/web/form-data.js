// FormData.

import { bytesOfBlob, extensions, isBlob, refuseAsJson } from "tenon:prelude";
import { File, fileOf } from "./blob.js";
import { encodeMultipart } from "./multipart.js";
import { expose, usvString } from "./webidl.js";

function entryOf(name, value, filename) {
  name = usvString(name);
  if (!isBlob(value)) {
    if (filename !== undefined) throw new TypeError("only a Blob or a File can have a file name");
    return [name, usvString(value)];
  }
  if (!(value instanceof File)) return [name, fileOf(bytesOfBlob(value), filename === undefined ? "blob" : filename, value.type)];
  return [name, filename === undefined ? value : new File([value], filename, value)];
}

export class FormData {
  #entries = [];

  static {
    extensions.encodeForm = (value) => (Object(value) === value && #entries in value ? encodeMultipart(value.#entries) : undefined);
  }

  constructor(form = undefined) {
    if (form !== undefined) throw new TypeError("FormData takes no argument; add each field with `append`");
  }

  append(name, value, filename = undefined) {
    this.#entries.push(entryOf(name, value, filename));
  }

  set(name, value, filename = undefined) {
    const entry = entryOf(name, value, filename);
    const first = this.#entries.findIndex(([other]) => other === entry[0]);
    this.#entries = this.#entries.filter(([other]) => other !== entry[0]);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  delete(name) {
    name = usvString(name);
    this.#entries = this.#entries.filter(([other]) => other !== name);
  }

  get(name) {
    return this.#named(name)[0]?.[1] ?? null;
  }

  getAll(name) {
    return this.#named(name).map(([, value]) => value);
  }

  has(name) {
    return this.#named(name).length > 0;
  }

  entries() {
    return this.#walk((entry) => [...entry]);
  }

  keys() {
    return this.#walk(([name]) => name);
  }

  values() {
    return this.#walk(([, value]) => value);
  }

  forEach(callback, self = undefined) {
    for (const [name, value] of this.entries()) callback.call(self, value, name, this);
  }

  #named(name) {
    name = usvString(name);
    return this.#entries.filter(([other]) => other === name);
  }

  *#walk(pick) {
    for (let index = 0; index < this.#entries.length; index++) yield pick(this.#entries[index]);
  }
}

Object.defineProperty(FormData.prototype, Symbol.iterator, { value: FormData.prototype.entries, writable: true, configurable: true });
refuseAsJson(FormData.prototype, "a FormData object", "write Object.fromEntries(form)");
expose({ FormData });
