// `fetch`, Request and Response. Bodies are whole; there are no streams.

import http from "tenon:plugin/http@0.1.0";
import { define, fallible, toText } from "./core.js";
import { Headers, headersOf, merged } from "./headers.js";
import { parse, refuseAsJson } from "./json.js";
import { forget, HostPromise, noteFailure, onCompletion } from "./loop.js";
import { bytesOf, encodeText, web, withoutMark } from "./text.js";
import { invalidUrl, URLSearchParams } from "./url.js";

const STATUS_TEXTS = {
  200: "OK",
  201: "Created",
  202: "Accepted",
  204: "No Content",
  304: "Not Modified",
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

/** The bytes of a body, or null, and its headers as pairs. */
function messageOf(body, given) {
  const headers = headersOf(given);
  if (body === undefined || body === null) return { body: null, headers };
  let type = "text/plain;charset=UTF-8";
  if (typeof body !== "string") {
    if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return { body: bytesOf(body), headers };
    if (Object.getPrototypeOf(body) === Object.prototype) {
      throw new TypeError("a body cannot be a plain object; pass JSON.stringify(value)");
    }
    if (body instanceof URLSearchParams) type = "application/x-www-form-urlencoded;charset=UTF-8";
  }
  if (!headers.some((header) => header[0] === "content-type")) headers.push(["content-type", type]);
  return { body: encodeText(body), headers };
}

/** The request in the host's format, and its signal. `fetch` needs nothing more, so it builds no Request. */
function requestOf(input, init) {
  const base = typeof input !== "string" && input instanceof Request ? input : undefined;
  const { body, headers } = messageOf(init?.body ?? (base && contentOf(base)), init?.headers ?? base?.headers);
  const url = web.normalizeUrl(toText(base?.url ?? input)) ?? invalidUrl(input);
  const method = toText(init?.method ?? base?.method ?? "GET").toUpperCase();
  if (body && (method === "GET" || method === "HEAD")) throw new TypeError(`a ${method} request cannot have a body`);
  if ((init?.redirect ?? "follow") !== "follow") {
    throw new TypeError("Tenon follows every redirect that the grant allows; leave out `redirect`, and read `response.redirected`");
  }
  return { method, url, headers, body, signal: init?.signal ?? base?.signal };
}

let contentOf;

class Message {
  bodyUsed = false;
  #content;
  #headers;

  static {
    contentOf = (message) => message.#content;
  }

  /** The headers are built at first use, because most responses' headers are never read. */
  get headers() {
    return this.#headers instanceof Headers ? this.#headers : (this.#headers = new Headers(this.#headers));
  }

  constructor({ body, headers }) {
    this.#content = body;
    this.#headers = headers;
  }

  #read() {
    this.bodyUsed = true;
    return this.#content ?? new Uint8Array();
  }

  #text() {
    return withoutMark(web.decodeText(this.#read(), "utf-8", false));
  }

  async bytes() {
    return this.#read().slice();
  }

  async arrayBuffer() {
    return this.#read().slice().buffer;
  }

  async text() {
    return this.#text();
  }

  async json() {
    return parse(this.#text());
  }
}

class Request extends Message {
  constructor(input, init) {
    const request = requestOf(input, init);
    super(request);
    this.url = request.url;
    this.method = request.method;
    this.signal = request.signal;
  }

  clone() {
    return new Request(this);
  }
}

class Response extends Message {
  static json(value, init) {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  /** If `askedUrl` is given, `init` is the host's response to a request for that URL. */
  constructor(body, init, askedUrl) {
    super(askedUrl ? init : messageOf(body, init?.headers));
    const status = init?.status ?? 200;
    this.url = askedUrl ? init.url : "";
    this.redirected = Boolean(askedUrl) && init.url !== askedUrl && init.url !== askedUrl.split("#")[0];
    this.status = status;
    this.statusText = (askedUrl ? STATUS_TEXTS[status] : init?.statusText) ?? "";
    this.ok = status >= 200 && status < 300;
  }

  clone() {
    return Object.assign(new Response(contentOf(this), this), { url: this.url, redirected: this.redirected });
  }
}

const NO_BYTES = new Uint8Array();

function fetch(input, init) {
  // The error is created now, so that its stack shows the author's line.
  const failure = new TypeError();
  return new HostPromise((resolve, reject) => {
    const request = requestOf(input, init);
    const { url, signal } = request;
    signal?.throwIfAborted();
    request.headers = merged(request.headers);
    request.body ??= NO_BYTES;
    const task = http.start(request);
    onCompletion(task, () => {
      try {
        resolve(new Response(null, fallible(() => http.finish(task), failure), url));
      } catch (error) {
        reject(noteFailure(error));
      }
    });
    signal?.addEventListener("abort", () => {
      forget(task);
      reject(signal.reason);
    });
  });
}

refuseAsJson(Headers.prototype, "a Headers object", "write Object.fromEntries(headers)");
refuseAsJson(URLSearchParams.prototype, "a URLSearchParams object", "write Object.fromEntries(parameters)");

define({ fetch, Request, Response });
