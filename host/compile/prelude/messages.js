// Request and Response. A message's content is null, bytes, or a stream that `builtins/web/body.js` has wrapped.

import { bytesOfBlob, defineInterfaces, extensions, isBlob, toText } from "./core.js";
import { Headers, headersFrom, headersOf } from "./headers.js";
import { parse, refuseAsJson } from "./json.js";
import { bytesOf, encodeText, web, withoutMark } from "./text.js";
import { invalidUrl, URLSearchParams } from "./url.js";

const STATUS_TEXTS = {
  200: "OK",
  201: "Created",
  202: "Accepted",
  204: "No Content",
  301: "Moved Permanently",
  302: "Found",
  303: "See Other",
  304: "Not Modified",
  307: "Temporary Redirect",
  308: "Permanent Redirect",
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  405: "Method Not Allowed",
  409: "Conflict",
  410: "Gone",
  422: "Unprocessable Content",
  429: "Too Many Requests",
  500: "Internal Server Error",
  502: "Bad Gateway",
  503: "Service Unavailable",
  504: "Gateway Timeout",
};

export const NO_BYTES = new Uint8Array();
export const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
export const EMPTY_STATUSES = [204, 205, 304];

/** The content and the type of a body that is not a string. */
function encodeBody(body) {
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return [bytesOf(body)];
  if (body instanceof URLSearchParams) return [encodeText(body), "application/x-www-form-urlencoded;charset=UTF-8"];
  if (isBlob(body)) return [bytesOfBlob(body), body.type];
  if (body[Symbol.asyncIterator]) {
    if (!extensions.streamedBody) throw new TypeError("a body cannot be an async iterable here; pass ReadableStream.from(iterable)");
    return [extensions.streamedBody(body)];
  }
  if (Object.getPrototypeOf(body) === Object.prototype) {
    throw new TypeError("a body cannot be a plain object; pass JSON.stringify(value)");
  }
  return extensions.encodeForm?.(body) ?? [encodeText(body), "text/plain;charset=UTF-8"];
}

/** The content of a body, and its headers as pairs. */
function messageOf(given, givenHeaders) {
  const headers = headersOf(givenHeaders);
  if (given === undefined || given === null) return { body: null, headers };
  const encoded = typeof given === "string" ? [encodeText(given), "text/plain;charset=UTF-8"] : encodeBody(given);
  if (encoded[1] && !headers.some((header) => header[0] === "content-type")) headers.push(["content-type", encoded[1]]);
  return { body: encoded[0], headers };
}

/** The request in the host's format, and its options. `fetch` needs nothing more, so it builds no Request. */
export function requestOf(input, init) {
  const base = typeof input !== "string" && input instanceof Request ? input : undefined;
  const message = messageOf(init?.body, init?.headers ?? base?.headers);
  const url = web.normalizeUrl(toText(base?.url ?? input)) ?? invalidUrl(input);
  const method = toText(init?.method ?? base?.method ?? "GET").toUpperCase();
  const redirect = init?.redirect ?? base?.redirect ?? "follow";
  if (redirect !== "follow" && redirect !== "manual" && redirect !== "error") {
    throw new TypeError(`\`redirect\` is "follow", "manual" or "error", and not "${redirect}"`);
  }
  let body = message.body ?? (base ? bodies.contentOf(base) : null);
  if (body && (method === "GET" || method === "HEAD")) throw new TypeError(`a ${method} request cannot have a body`);
  if (!message.body && body?.take) body = body.take();
  return { method, url, headers: message.headers, body, redirect, signal: init?.signal === undefined ? base?.signal : init.signal };
}

/** Gives other modules the content of a message. */
export const bodies = { contentOf: undefined, setContent: undefined, read: undefined };

function textOfBody(bytes) {
  return withoutMark(web.decodeText(bytes, "utf-8", false));
}

function jsonOfBody(bytes) {
  return parse(textOfBody(bytes));
}

export class Message {
  #content;
  #headers;
  #isUsed = false;

  static {
    bodies.contentOf = (message) => message.#content;
    bodies.setContent = (message, content) => void (message.#content = content);
    bodies.read = (message, convert) => message.#read(convert);
  }

  constructor({ body, headers }) {
    this.#content = body;
    this.#headers = headers;
  }

  /** The headers are built at first use, because most responses' headers are never read. */
  get headers() {
    return this.#headers instanceof Headers ? this.#headers : (this.#headers = headersFrom(this.#headers));
  }

  /** `builtins/web/body.js` replaces this, if the code shows that it reads the stream. */
  get body() {
    throw new TypeError("streams are not loaded for this code; read the stream as `response.body`");
  }

  get bodyUsed() {
    return this.#isUsed || Boolean(this.#content?.isUsed);
  }

  /** Bytes can be read again, as for the text of a reply that turned out not to be JSON. A stream cannot. */
  #read(convert) {
    if (!this.#content) return convert(NO_BYTES);
    if (!(this.#content instanceof Uint8Array)) return this.#content.read().then(convert);
    this.#isUsed = true;
    return convert(this.#content);
  }

  async bytes() {
    return this.#read((bytes) => bytes.slice());
  }

  async arrayBuffer() {
    return this.#read((bytes) => bytes.slice().buffer);
  }

  async text() {
    return this.#read(textOfBody);
  }

  async json() {
    return this.#read(jsonOfBody);
  }
}

/** The message with its own copy of bytes that the caller could still change. */
function detached(message, given) {
  if (given instanceof ArrayBuffer || ArrayBuffer.isView(given)) message.body = message.body.slice();
  return message;
}

function copyOfMessage(message) {
  const content = bodies.contentOf(message);
  return { body: content?.clone ? content.clone() : content, headers: headersOf(message.headers) };
}

/** The options that matter only in a browser, which a Request keeps for libraries that read them. */
const BROWSER_OPTIONS = {
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  integrity: "",
  keepalive: false,
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
};

export class Request extends Message {
  #signal;

  constructor(input, init = undefined) {
    const request = requestOf(input, init);
    super(detached(request, init?.body));
    this.url = request.url;
    this.method = request.method;
    this.redirect = request.redirect;
    this.destination = "";
    this.#signal = request.signal;
    for (const [name, fallback] of Object.entries(BROWSER_OPTIONS)) {
      this[name] = init?.[name] ?? (input instanceof Request ? input[name] : fallback);
    }
  }

  /** The word `signal` loads AbortController, so only the prelude can find it missing. */
  get signal() {
    return (this.#signal ??= globalThis.AbortController && new AbortController().signal);
  }

  clone() {
    const { body, headers } = copyOfMessage(this);
    const copy = new Request(this.url, { ...this, headers, signal: this.#signal });
    bodies.setContent(copy, body);
    return copy;
  }
}

export class Response extends Message {
  static error() {
    return Object.assign(new Response(), { status: 0, ok: false });
  }

  static json(value, init = undefined) {
    const text = JSON.stringify(value);
    if (text === undefined) throw new TypeError(`a ${typeof value} cannot be written as JSON`);
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  static redirect(url, status = 302) {
    const location = web.normalizeUrl(toText(url)) ?? invalidUrl(url);
    if (!REDIRECT_STATUSES.includes(status)) throw new RangeError(`${status} is not the status of a redirect`);
    return new Response(null, { status, headers: { location } });
  }

  /** If `askedUrl` is given, `init` is the host's response to a request for that URL. */
  constructor(body = null, init = undefined, askedUrl = undefined) {
    super(askedUrl ? init : detached(messageOf(body, init?.headers), body));
    const status = +(init?.status ?? 200);
    if (!askedUrl) checkStatus(status, body);
    this.url = askedUrl ? init.url : "";
    this.redirected = Boolean(askedUrl) && init.url !== askedUrl && init.url !== askedUrl.split("#")[0];
    this.status = status;
    this.statusText = (askedUrl ? STATUS_TEXTS[status] : init?.statusText) ?? "";
    this.ok = status >= 200 && status < 300;
  }

  get type() {
    return !this.status ? "error" : this.url ? "basic" : "default";
  }

  clone() {
    const { body, headers } = copyOfMessage(this);
    const { url, redirected, status, statusText, ok } = this;
    const copy = new Response(null, { headers });
    bodies.setContent(copy, body);
    return Object.assign(copy, { url, redirected, status, statusText, ok });
  }
}

function checkStatus(status, body) {
  if (!(status >= 200 && status < 600)) throw new RangeError(`a response's status is from 200 to 599, and not ${status}`);
  if (body && EMPTY_STATUSES.includes(status)) throw new TypeError(`a response with the status ${status} cannot have a body`);
}

refuseAsJson(Headers.prototype, "a Headers object", "write Object.fromEntries(headers)");
refuseAsJson(URLSearchParams.prototype, "a URLSearchParams object", "write Object.fromEntries(parameters)");

defineInterfaces({ Request, Response });
