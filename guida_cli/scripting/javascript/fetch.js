// Has guida see the standard `fetch`, so that a POST counts as the run's effect, and a dry run can hold it back.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { siteOf } = require("./callsites.js");

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS"];
const MOST_BODY_SHOWN = 2 ** 20;
const NO_BODY_STATUSES = [204, 205, 304];
const BEFORE_CONNECTING = /^(?:connect|getaddrinfo|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_\w+|CERT_\w+|UNABLE_TO_\w+|\w*SELF_SIGNED\w+)$/;

// How many requests that may have an effect have been answered. An error does not say whether a redirect came before it.
let answers = 0;

function neverConnected({ errors, syscall, code } = {}) {
  return errors ? errors.every(neverConnected) : BEFORE_CONNECTING.test(syscall ?? code);
}

// guida looks for the idempotency key in it, and a dry run shows it. Streams and large files are left unread.
async function bodyOf(request, given) {
  const parts = given instanceof FormData ? [...given.values()] : [given];
  if (!request.body || parts.some((part) => part?.[Symbol.asyncIterator] || part?.size > MOST_BODY_SHOWN)) return null;
  return Buffer.from(await request.clone().arrayBuffer()).toString("base64", 0, MOST_BODY_SHOWN);
}

function madeUp({ url, status, headers, body }) {
  const response = new Response(NO_BODY_STATUSES.includes(status) ? null : Buffer.from(body, "base64"), { status, headers });
  return Object.defineProperty(response, "url", { value: url });
}

// `currentRun` returns the run that answers for a request, or throws.
function watchFetch(currentRun) {
  const send = globalThis.fetch;
  subscribe("undici:request:headers", ({ request }) => void (answers += !SAFE_METHODS.includes(request.method)));

  async function announced(run, request, givenBody) {
    const body = await bodyOf(request, givenBody);
    // The run may have ended meanwhile, and its process may have begun another.
    if (run.over) throw new DOMException("the script's run has ended", "AbortError");
    const facts = [request.method.toUpperCase(), request.url, Object.fromEntries(request.headers), body];
    const { ticket, answer } = await run.call("finish", "fetch.begin", facts, announced);
    if (answer) return madeUp(answer);
    const finish = (...reply) => run.over || run.call("tell", "fetch.finish", [ticket, ...reply], announced);
    const [answersBefore, wasAborted] = [answers, request.signal.aborted];
    const response = await send(request).catch((error) => {
      finish(null, null, answers > answersBefore, !(wasAborted || neverConnected(error.cause)));
      throw error;
    });
    finish(response.status, response.headers.get("retry-after"), response.redirected, true);
    return response;
  }

  globalThis.fetch = async function fetch(input, options) {
    if (SAFE_METHODS.includes(String(options?.method ?? input?.method ?? "GET").toUpperCase())) return send(input, options);
    const request = new Request(input, options);
    const run = currentRun();
    // As with `g.http`, the run waits for it even if the script does not.
    run.expect(request, "finish", siteOf(fetch));
    try {
      return await announced(run, request, options?.body);
    } finally {
      run.settle(request);
    }
  };
}

module.exports = { watchFetch };
