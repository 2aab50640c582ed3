// `fetch`. The host sends and receives whole bodies, so a stream is read to its end before its request leaves.

import http from "tenon:plugin/http@0.1.0";
import { define, fallible } from "./core.js";
import { merged } from "./headers.js";
import { forget, HostPromise, noteFailure, onCompletion } from "./loop.js";
import { NO_BYTES, REDIRECT_STATUSES, requestOf, Response } from "./messages.js";
import { invalidUrl } from "./url.js";

/** The response that a `data:` URL holds, in the host's format. */
function responseInUrl(url) {
  const [whole, type, base64, escaped] = /^data:([^,]*?)(; *base64)? *,([^#]*)/i.exec(url) ?? invalidUrl(url);
  const data = escaped.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const body = base64 ? Uint8Array.fromBase64(data) : Uint8Array.from(data, (character) => character.charCodeAt(0));
  return { status: 200, url: whole, headers: [["content-type", type || "text/plain;charset=US-ASCII"]], body };
}

function sendRequest(request, failure, resolve, reject) {
  const { url, signal, redirect } = request;
  if (signal?.aborted) throw signal.reason;
  if (url[0] === "d" && url.startsWith("data:")) return resolve(new Response(null, responseInUrl(url), url));
  request.headers = merged(request.headers);
  request.body ??= NO_BYTES;
  const task = redirect === "follow" ? http.start(request) : http.startWithoutRedirects(request);
  const onAbort = () => {
    forget(task);
    reject(signal.reason);
  };
  onCompletion(task, () => {
    signal?.removeEventListener("abort", onAbort);
    try {
      const response = new Response(null, fallible(() => http.finish(task), failure), url);
      if (redirect === "error" && REDIRECT_STATUSES.includes(response.status)) {
        throw Object.assign(failure, { message: `${url.split("?")[0]} redirected, and \`redirect\` is "error"` });
      }
      resolve(response);
    } catch (error) {
      reject(noteFailure(error));
    }
  });
  signal?.addEventListener("abort", onAbort);
}

function fetch(input, init = undefined) {
  // The error is created now, so that its stack shows the author's line.
  const failure = new TypeError();
  return new HostPromise((resolve, reject) => {
    const request = requestOf(input, init);
    if (!request.body || request.body instanceof Uint8Array) return sendRequest(request, failure, resolve, reject);
    const send = (body) => sendRequest({ ...request, body }, failure, resolve, reject);
    request.body.read(request.signal).then(send).catch(reject);
  });
}

define({ fetch });
