// Errors, as they pass between a script and guida.
"use strict";

const { inspect } = require("node:util");
const { asWritten } = require("./script.js");

// Unwinds a script whose run has ended. It is never reported.
class RunOver extends Error {
  constructor() {
    super("this script's run has ended");
  }
}

const failedCalls = new WeakMap();

// The error of a call on `g`. `call` is the run's id and the call's number, by which guida finds its own error again.
function errorOf({ message, status }, call, site) {
  const error = Object.assign(new Error(message), { status });
  failedCalls.set(error, call);
  if (site) error.stack = site.stack.replace(/^.*/, () => String(error));
  return error;
}

function described(thrown) {
  if (!(thrown instanceof Error)) return { text: `the script threw ${inspect(thrown)}`, stack: "" };
  const cause = thrown.cause instanceof Error ? ` (${thrown.cause.message})` : "";
  const stack = asWritten(String(thrown.stack));
  return { text: asWritten(`${thrown}${cause}`), stack, code: thrown.code, call: failedCalls.get(thrown) };
}

module.exports = { RunOver, described, errorOf };
