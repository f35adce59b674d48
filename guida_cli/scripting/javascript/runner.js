// Runs one script, one execution at a time. It holds no rules: `g` is a list of names whose calls go to Python.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const fs = require("node:fs");
const net = require("node:net");
const { StringDecoder } = require("node:string_decoder");
const { format, inspect, types } = require("node:util");
const { Activity, watch } = require("./activity.js");
const { placeOf, siteOf } = require("./callsites.js");
const { parse, records, stringify } = require("./json.js");
const { plainArguments, withBodies } = require("./http.js");
const { Instance, Script, asWritten } = require("./script.js");

function described(thrown) {
  if (!(thrown instanceof Error)) return { text: `the script threw ${inspect(thrown)}`, stack: "" };
  const cause = thrown.cause instanceof Error ? ` (${thrown.cause.message})` : "";
  return { text: asWritten(`${thrown}${cause}`), stack: asWritten(String(thrown.stack)), code: thrown.code, call: thrown[CALL] };
}

const POLL_MILLISECONDS = 2;
const LATE_CALL =
  "was called for an earlier item, whose run has ended, so the call is lost. Await the work that makes it. " +
  "In a module, take g as an argument each time, rather than keeping it or using the global one";

const CALL = Symbol("call");
const runs = new AsyncLocalStorage();
let socket, events, tickets, script, gOf, latest;
let backlog = [];
let calls = 0;
let isOwnPromise = false;
let unsent = "";
let buffer = Buffer.allocUnsafe(65536);

class RunOver extends Error {}

// Writes that only wait for the verdict travel with the next message, which saves waking Python for each.
function send(message, withNext = false) {
  unsent += `${stringify(message)}\n`;
  if (withNext && unsent.length < 65536) return;
  const bytes = Buffer.from(unsent);
  unsent = "";
  for (let sent = 0; sent < bytes.length; ) sent += fs.writeSync(socket, bytes, sent);
}

function receive() {
  let length = 0;
  do {
    if (length === buffer.length) buffer = Buffer.concat([buffer], 2 * length);
    const read = fs.readSync(socket, buffer, length, buffer.length - length);
    if (read === 0) exit(0);
    length += read;
  } while (buffer[length - 1] !== 10);
  return parse(buffer.toString("utf8", 0, length));
}

const contextRun = () => runs.getStore() ?? latest;

// The run that a call is for. A script's `g` has its own, since the callbacks of a connection that a module keeps
// all come in the async context of the run that opened it. The global `g`, which modules see, has only that context.
function runFor(own, name) {
  const run = own ?? contextRun();
  if (!run.over) return run;
  if (!run.wasCutShort) {
    const error = new Error(`g.${name} ${LATE_CALL}`);
    if (latest.over) fs.writeSync(2, `${error.stack.split("\n").filter((line) => !line.includes(__dirname)).join("\n")}\n`);
    else endUnfinished(latest, error);
  }
  throw new RunOver("this script's run has ended");
}

function errorOf(thrown, number, site) {
  const error = Object.assign(new Error(thrown.message), { status: thrown.status, [CALL]: number });
  if (site) error.stack = site.stack.replace(/^.*/, () => String(error));
  return error;
}

function argument(value) {
  if (types.isRegExp(value)) return { regex: value.source, flags: value.flags };
  return typeof value === "function" || value instanceof Error ? String(value) : value;
}

function binding(name, kind, own) {
  return function call(...values) {
    const run = runFor(own, name);
    const number = ++calls;
    while (values.length && values.at(-1) === undefined) values.pop();
    if (kind === "finish") values = plainArguments(values);
    const post = (how, ...place) =>
      send([how, number, name, values.map(argument), records.has(values.at(-1)), ...place], how === "tell" && kind === "buffer");
    const returnsNothing = kind === "tell" || kind === "buffer";
    if (returnsNothing && run.context) {
      // A per-item script's writes only wait for its verdict, so there is no answer to wait for.
      return post("tell", ...placeOf(call));
    }
    if (returnsNothing || kind === "ask") {
      post("ask");
      const [value, thrown] = receive();
      if (thrown) throw errorOf(thrown, number);
      return kind === "ask" ? value : undefined;
    }
    post("start");
    events.ref();
    const pending = { ...Promise.withResolvers(), site: siteOf(call), kind };
    run.activity.callSites.set(pending.promise, pending.site);
    run.pending.set(number, pending);
    return pending.promise;
  };
}

// Returns a function that makes a `g` for a run. A namespace is made on first use, since most runs need few.
function gMaker(kinds) {
  const tree = {};
  for (const [name, kind] of Object.entries(kinds)) {
    const path = name.split(".");
    const namespace = path.slice(0, -1).reduce((outer, step) => (outer[step] ??= {}), tree);
    namespace[path.at(-1)] = (run) => binding(name, kind, run);
  }
  const { log, worker } = tree;
  const { getContext } = worker;
  worker.getContext = (run) => () => runFor(run, "worker.getContext").context ?? getContext(run)();
  // A line of the log is not worth failing for, so a late one goes to the run that is going.
  tree.log = (own) => (...values) => {
    const run = own && !own.over ? own : latest;
    if (!run.over) log(run)(...values.map((value) => (value === undefined ? "undefined" : value)));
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

// The next run begins in a new turn of the loop, unless this one `isQuiet`, and so has had that turn.
function end(run, value, thrown, stray = false, isQuiet = false) {
  if (run.over) return;
  if (process.exitCode) thrown ??= described(new Error(`the script set process.exitCode to ${process.exitCode}`));
  process.exitCode = 0;
  const took = performance.now() - run.began;
  // The ticket comes first: once guida has heard of the end, it may send tickets for another backlog.
  const next = backlog.length && !stray && takeTicket() ? backlog.shift() : null;
  try {
    send(["end", value, thrown, stray, took]);
  } catch (error) {
    send(["end", null, described(error), stray, took]);
  }
  run.over = true;
  run.wasCutShort = Boolean(thrown || run.activity.losers.size);
  run.activity.clearTimers();
  events.ref();
  if (next && isQuiet) begin(next);
  else if (next) setImmediate(begin, next);
}

// Fails a run whose writes may be incomplete, so that a verdict which it has given does not stand.
function endUnfinished(run, thrown) {
  send(["unfinished", "", 0], true);
  end(run, null, described(thrown), true);
}

function takeTicket() {
  try {
    return fs.readSync(tickets, buffer, 0, 1) === 1;
  } catch {
    return false; // guida has taken the rest of the backlog back.
  }
}

function begin([context, input]) {
  latest = { context, input, began: performance.now(), over: false, pending: new Map(), activity: new Activity(script.path) };
  runs.run(latest, execute, latest);
}

// Calls back when nothing is left that could wake this process, but for guida.
function whenIdle(run, callback) {
  run.onIdle = callback;
  if (!run.pending.size) events.unref();
}

// Calls back once the work that the run has started is over. `onWait` hears of the place of that work.
function whenQuiet(run, callback, onWait) {
  let timer;
  const done = () => {
    clearTimeout(timer);
    run.onIdle = null;
    events.ref();
    callback();
  };
  const look = () => {
    if (run.over) return;
    const place = run.activity.awaited([...run.pending.values()]);
    if (!place) return done();
    if (!timer) onWait?.(place);
    clearTimeout(timer);
    timer = setTimeout(look, POLL_MILLISECONDS).unref();
    whenIdle(run, done);
  };
  setImmediate(look);
}

// Not an async function: each await here would cost every item a look at the stack.
function execute(run) {
  const g = gOf(run);
  const instance = new Instance();
  const callsBefore = calls;
  const failed = (thrown) => {
    // Work that it leaves behind could otherwise run on beside the next item.
    const leavesWork = run.activity.continuations.size > 0;
    end(run, null, thrown instanceof RunOver ? null : described(thrown), leavesWork);
  };
  const returned = (value) => {
    if (types.isGeneratorObject(value)) return failed(new TypeError("main is a generator, so its body never ran"));
    run.hasReturned = true;
    whenQuiet(run, () => end(run, run.context ? null : value, null, false, true), (place) => send(["unfinished", ...place]));
  };
  const proceed = (main) => {
    // With no main for guida to call, a script has ended when nothing that it started is left, as under plain Node.
    if (instance.hasCalledMain) return whenIdle(run, () => (instance.failure ? failed(...instance.failure) : end(run, null, null)));
    if (typeof main !== "function") {
      const meant = calls === callsBefore && !run.activity.awaited([]) && script.meantAsMain(instance);
      if (meant) return failed(new Error(`the script did nothing: it has no function named main, and nothing calls ${meant}`));
      return whenIdle(run, () => end(run, null, null));
    }
    try {
      onSettled(instance.callMain(main, g), returned, failed);
    } catch (thrown) {
      failed(thrown);
    }
  };
  const loaded = (main) => {
    // The file may be about to call main itself, as in `connect().then(main)`.
    if (instance.mayCallMain) whenQuiet(run, () => proceed(instance.main));
    else proceed(main);
  };
  onSettled(script.run(g, instance), loaded, failed);
}

function onSettled(value, resolved, rejected) {
  isOwnPromise = true;
  Promise.resolve(value).then(resolved, rejected);
  isOwnPromise = false;
}

const handlers = {
  setup(settings) {
    gOf = gMaker(settings.calls);
    const { log } = (globalThis.g = gOf(null));
    for (const level of ["log", "info", "warn", "error", "debug"]) console[level] = (...all) => log(format(...all));
    // Through the log, where secrets are masked. `console.table` and logging libraries write to these.
    for (const stream of [process.stdout, process.stderr]) {
      stream.write = (chunk, ...rest) => {
        log(Buffer.from(chunk).toString().replace(/\n$/, ""));
        if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
        return true;
      };
    }
    script = new Script(settings);
    watch(settings.path, () => (isOwnPromise || !latest || contextRun().over ? null : latest.activity));
    send(["ready"]);
  },
  run(first, ...others) {
    backlog = others;
    begin(first);
  },
  settle(number, value, thrown, ...contents) {
    const pending = latest.pending.get(number);
    if (!pending || latest.over) return;
    latest.pending.delete(number);
    latest.activity.callSites.delete(pending.promise);
    if (latest.onIdle && !latest.pending.size) events.unref();
    if (thrown) pending.reject(errorOf(thrown, number, pending.site));
    else pending.resolve(contents.length ? withBodies(value, contents) : value);
  },
};

const decoder = new StringDecoder();
let unread = "";

function onEvents(length, bytes) {
  const texts = decoder.write(bytes.subarray(0, length)).split("\n");
  texts[0] = unread + texts[0];
  unread = texts.pop();
  for (const text of texts) {
    const [kind, ...content] = parse(text);
    handlers[kind](...content);
  }
}

const { exit } = process;

function serve(callSocket, eventSocket, ticketPipe) {
  socket = callSocket;
  tickets = ticketPipe;
  // Not as a stream of lines, which costs several times as much for each message.
  const onread = { buffer: Buffer.allocUnsafe(65536), callback: onEvents };
  events = new net.Socket({ fd: eventSocket, onread }).on("close", () => exit(0)).resume();
  const fail = (thrown) => {
    if (!latest) throw thrown;
    // An error in the callback of a kept connection comes in the context of an earlier run.
    if (thrown instanceof RunOver || latest.over || (contextRun().over && contextRun().wasCutShort)) return;
    if (latest.hasReturned) endUnfinished(latest, thrown);
    else end(latest, null, described(thrown), true);
  };
  process.on("uncaughtException", fail).on("unhandledRejection", fail);
  // In a new turn of the loop, or Node would exit if the callback left nothing to wait for.
  process.on("beforeExit", () => latest?.onIdle && runs.run(latest, setImmediate, latest.onIdle));
  // A service manager signals every process. It is for guida to decide when the item stops.
  process.on("SIGTERM", () => {});
  process.exit = (status) => {
    end(contextRun(), null, status ? described(new Error(`process.exit(${status})`)) : null, true);
    throw new RunOver();
  };
}

function check() {
  try {
    new Script(JSON.parse(fs.readFileSync(0, "utf8")));
  } catch (thrown) {
    process.stdout.write(JSON.stringify(described(thrown)));
  }
}

if (process.argv[2] === "check") check();
else serve(...process.argv.slice(2).map(Number));
