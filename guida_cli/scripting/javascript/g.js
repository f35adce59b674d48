// JavaScript's `g`. It holds no rules: it is a list of names whose calls go to Python. rpc.py explains their kinds.
"use strict";

const process = require("node:process");
const { format, types } = require("node:util");
const { plainArguments } = require("./http.js");

function argument(value) {
  if (types.isRegExp(value)) return { regex: value.source, flags: value.flags };
  return typeof value === "function" || value instanceof Error ? String(value) : value;
}

// Returns a function that makes the `g` of a run, or with null the global one.
// `runFor(own, name)` gives the run that a call is for, or throws. `logFor(own)` gives the run for a line of the log, or null.
function gMaker(kinds, { runFor, logFor }) {
  function binding(name, kind, own) {
    return function call(...values) {
      const run = runFor(own, name);
      while (values.length && values.at(-1) === undefined) values.pop();
      if (kind === "finish") values = plainArguments(values);
      return run.call(kind, name, values.map(argument), call);
    };
  }
  const tree = {};
  for (const [name, kind] of Object.entries(kinds)) {
    const path = name.split(".");
    const namespace = path.slice(0, -1).reduce((outer, step) => (outer[step] ??= {}), tree);
    namespace[path.at(-1)] = (run) => binding(name, kind, run);
  }
  const { log, worker } = tree;
  const { getContext } = worker;
  worker.getContext = (run) => () => runFor(run, "worker.getContext").context ?? getContext(run)();
  tree.log = (own) => (...values) => {
    const run = logFor(own);
    if (run) log(run)(...values.map((value) => (value === undefined ? "undefined" : value)));
  };
  const made = (node, run) => {
    if (typeof node === "function") return node(run);
    const namespace = {};
    for (const name in node) namespace[name] = made(node[name], run);
    return namespace;
  };
  class G {
    #run;
    #members = {};

    constructor(run) {
      this.#run = run;
    }

    get input() {
      const run = runFor(this.#run, "input");
      return run.context?.item.data ?? run.input;
    }

    get idempotencyKey() {
      return binding("idempotencyKey", "ask", this.#run)();
    }

    // A namespace is made on first use, since most runs need few.
    static {
      for (const [name, node] of Object.entries(tree)) {
        Object.defineProperty(this.prototype, name, {
          enumerable: true,
          get() {
            return (this.#members[name] ??= made(node, this.#run));
          },
          set(value) {
            this.#members[name] = value;
          },
        });
      }
    }
  }
  return (run) => new G(run);
}

// Sends all output through the log, where secrets are masked.
function printTo(log) {
  for (const level of ["log", "info", "warn", "error", "debug"]) console[level] = (...all) => log(format(...all));
  // `console.table` and logging libraries write to these.
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk, ...rest) => {
      log(Buffer.from(chunk).toString().replace(/\n$/, ""));
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
      return true;
    };
  }
}

module.exports = { gMaker, printTo };
