// `fetch`, Request and Response. Bodies are whole; there are no streams.

import http from "tenon:plugin/http@0.1.0";
import { define, fallible, toText } from "./core.js";
import { Headers, pairsIn } from "./headers.js";
import { forget, HostPromise, noteFailure, onCompletion } from "./loop.js";
import { bytesOf, encodeText, TextDecoder } from "./text.js";
import { URL, URLSearchParams } from "./url.js";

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

let contentOf;

class Message {
  bodyUsed = false;
  #content = null;
  #headers;

  static {
    contentOf = (message) => message.#content;
  }

  /** Made at first use, since most responses' headers are never read. */
  get headers() {
    return this.#headers instanceof Headers ? this.#headers : (this.#headers = new Headers(this.#headers));
  }

  constructor(body, headers) {
    this.#headers = headers instanceof Headers ? new Headers(headers) : headers;
    if (body === undefined || body === null) return;
    if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
      this.#content = bytesOf(body);
      return;
    }
    if (Object.getPrototypeOf(body) === Object.prototype) {
      throw new TypeError("a body cannot be a plain object; pass JSON.stringify(value)");
    }
    this.#content = encodeText(body);
    const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    if (!this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
  }

  #read() {
    this.bodyUsed = true;
    return this.#content ?? new Uint8Array();
  }

  async bytes() {
    return this.#read().slice();
  }

  async arrayBuffer() {
    return this.#read().slice().buffer;
  }

  async text() {
    return new TextDecoder().decode(this.#read());
  }

  async json() {
    return JSON.parse(new TextDecoder().decode(this.#read()));
  }
}

class Request extends Message {
  constructor(input, init) {
    const base = input instanceof Request ? input : undefined;
    super(init?.body ?? (base && contentOf(base)), init?.headers ?? base?.headers);
    this.url = new URL(base?.url ?? input).href;
    this.method = toText(init?.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init?.signal ?? base?.signal;
    if (contentOf(this) && (this.method === "GET" || this.method === "HEAD")) {
      throw new TypeError(`a ${this.method} request cannot have a body`);
    }
  }

  clone() {
    return new Request(this);
  }
}

class Response extends Message {
  url = "";
  redirected = false;

  static json(value, init) {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  constructor(body, { status = 200, statusText = "", headers } = {}) {
    super(body, headers);
    Object.assign(this, { status, statusText, ok: status >= 200 && status < 300 });
  }

  clone() {
    return Object.assign(new Response(contentOf(this), this), { url: this.url, redirected: this.redirected });
  }
}

function fetch(input, init) {
  // Made now, so that its stack shows the author's line.
  const failure = new TypeError();
  return new HostPromise((resolve, reject) => {
    const request = new Request(input, init);
    const { method, url, signal } = request;
    signal?.throwIfAborted();
    const task = http.start({ method, url, headers: pairsIn(request.headers), body: contentOf(request) ?? new Uint8Array() });
    onCompletion(task, () => {
      try {
        const got = fallible(() => http.finish(task), failure);
        const response = new Response(got.body, { status: got.status, statusText: STATUS_TEXTS[got.status], headers: got.headers });
        resolve(Object.assign(response, { url: got.url, redirected: got.url !== url.split("#")[0] }));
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

define({ fetch, Request, Response });
