// Writes and reads `multipart/form-data`, as entries of a name and a string or a File.

import { bytesOfBlob, encodeText, joinBytes, web } from "tenon:prelude";
import { fileOf } from "./blob.js";

const LINE_END = encodeText("\r\n");
const HEADERS_END = encodeText("\r\n\r\n");
const DASH = 0x2d;

function withCrlf(text) {
  return text.replace(/\r\n|[\r\n]/g, "\r\n");
}

function quoted(name) {
  return `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

function partOf([name, value]) {
  const disposition = `Content-Disposition: form-data; name=${quoted(withCrlf(name))}`;
  if (typeof value === "string") return [encodeText(`${disposition}\r\n\r\n`), encodeText(withCrlf(value))];
  const type = value.type || "application/octet-stream";
  return [encodeText(`${disposition}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`), bytesOfBlob(value)];
}

/** The bytes and the content type. The boundary is a digest of the parts, so no part holds it and a replay repeats it. */
export function encodeMultipart(entries) {
  const parts = entries.map(partOf);
  const digests = parts.flat().map((bytes) => web.digest("SHA-256", bytes));
  const boundary = `tenon-${web.digest("SHA-256", joinBytes(digests)).toHex().slice(0, 40)}`;
  const opening = encodeText(`--${boundary}\r\n`);
  const chunks = [...parts.flatMap((part) => [opening, ...part, LINE_END]), encodeText(`--${boundary}--\r\n`)];
  return [joinBytes(chunks), `multipart/form-data; boundary=${boundary}`];
}

function holdsAt(bytes, wanted, at) {
  return wanted.every((byte, index) => bytes[at + index] === byte);
}

function damaged() {
  throw new TypeError("the body is not valid multipart/form-data");
}

function positionOf(bytes, wanted, from) {
  for (let at = bytes.indexOf(wanted[0], from); at >= 0; at = bytes.indexOf(wanted[0], at + 1)) {
    if (holdsAt(bytes, wanted, at)) return at;
  }
  damaged();
}

/** The parameters of a header such as Content-Type, by their lower-case names. */
function parametersOf(header) {
  const found = header.matchAll(/;\s*([\w*-]+)=(?:"([^"]*)"|([^;\s]*))/g);
  return new Map(found.map(([, name, inQuotes, bare]) => [name.toLowerCase(), inQuotes ?? bare]));
}

function entryOf(part) {
  const end = positionOf(part, HEADERS_END, 0);
  const [headers, content] = [web.decodeText(part.subarray(0, end), "utf-8", false), part.subarray(end + HEADERS_END.length)];
  const parameters = parametersOf(/^content-disposition:[ \t]*form-data(.*)/im.exec(headers)?.[1] ?? damaged());
  const [name, filename] = ["name", "filename"].map((key) => parameters.get(key)?.replace(/%(22|0D|0A)/g, decodeURIComponent));
  if (name === undefined) damaged();
  if (filename === undefined) return [name, web.decodeText(content, "utf-8", false)];
  return [name, fileOf(content, filename, /^content-type:(.*)/im.exec(headers)?.[1].trim() ?? "text/plain")];
}

export function decodeMultipart(bytes, contentType) {
  const delimiter = encodeText(`\r\n--${parametersOf(contentType).get("boundary") || damaged()}`);
  const opening = delimiter.subarray(LINE_END.length);
  const entries = [];
  let at = holdsAt(bytes, opening, 0) ? opening.length : positionOf(bytes, delimiter, 0) + delimiter.length;
  while (bytes[at] !== DASH || bytes[at + 1] !== DASH) {
    if (!holdsAt(bytes, LINE_END, at)) damaged();
    const end = positionOf(bytes, delimiter, at);
    entries.push(entryOf(bytes.subarray(at + LINE_END.length, end)));
    at = end + delimiter.length;
  }
  return entries;
}
