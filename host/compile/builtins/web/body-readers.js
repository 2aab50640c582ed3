// The `blob` and `formData` methods of Request and Response.

import { bodies, Message, web } from "tenon:prelude";
import { blobOf } from "./blob.js";
import { FormData } from "./form-data.js";
import { decodeMultipart } from "./multipart.js";

function entriesOf(bytes, type) {
  if (/^multipart\/form-data\s*;/i.test(type)) return decodeMultipart(bytes, type);
  // URLSearchParams would drop a question mark at the start.
  if (/^application\/x-www-form-urlencoded\s*(;|$)/i.test(type)) return new URLSearchParams(`&${web.decodeText(bytes, "utf-8", false)}`);
  throw new TypeError(`the body is not a form: its type is "${type}"`);
}

Object.assign(Message.prototype, {
  async blob() {
    return bodies.read(this, (bytes) => blobOf(bytes, this.headers.get("content-type")?.replaceAll("; ", ";") ?? ""));
  },

  async formData() {
    return bodies.read(this, (bytes) => {
      const form = new FormData();
      for (const [name, value] of entriesOf(bytes, this.headers.get("content-type") ?? "")) form.append(name, value);
      return form;
    });
  },
});
