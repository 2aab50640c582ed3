// Files as values: `files.read`, and the entries that a Blob or a File becomes on its way to the host.

import { define, fallible, hostFiles, parse, toJson, toText, whenCrossing } from "tenon:prelude";
import { Blob, bytesOfBlob, File, fileOf } from "../web/blob.js";

/** A Blob never changes, so it is stored once however often it is written. */
const entries = new WeakMap();

whenCrossing(Blob.prototype, function () {
  if (!entries.has(this)) {
    const store = () => hostFiles.store(toText(this.name ?? ""), toText(this.type), bytesOfBlob(this));
    entries.set(this, parse(fallible(store)));
  }
  return entries.get(this);
});

const files = {
  async read(entry) {
    if (entry instanceof File) return entry;
    const json = toJson(entry, "the file's entry");
    const bytes = fallible(() => hostFiles.read(json));
    const given = parse(json);
    const file = fileOf(bytes, given.name ?? "", given.mime_type);
    entries.set(file, given);
    return file;
  },
};

define({ files });
