// Runs one script, one execution at a time. It holds no rules: `g` is a list of names whose calls go to Python.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const net = require("node:net");
const { dirname } = require("node:path");
const { StringDecoder } = require("node:string_decoder");
const { format, inspect } = require("node:util");
const vm = require("node:vm");

// Integers past 2^53 arrive as BigInt and leave as digits, so that ids survive.
BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(this.toString());
};
// A promise would otherwise be stored as {}.
Promise.prototype.toJSON = function () {
  throw new TypeError("a promise was passed where its value was meant; is an await missing?");
};

// The objects that guida gave the script, such as g.input. Where one is passed back, it is data and not options.
const records = new WeakSet();

function parse(text) {
  const message = parseExactly(text);
  for (const unseen = [message]; unseen.length; ) {
    const value = unseen.pop();
    if (!Array.isArray(value)) records.add(value);
    for (const inner of Object.values(value)) if (inner && typeof inner === "object") unseen.push(inner);
  }
  return message;
}

function parseExactly(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

function described(thrown) {
  if (!(thrown instanceof Error)) return { text: `the script threw ${inspect(thrown)}`, stack: "" };
  const cause = thrown.cause instanceof Error ? ` (${thrown.cause.message})` : "";
  return { text: `${thrown}${cause}`, stack: String(thrown.stack), code: thrown.code, call: thrown[CALL] };
}

// The whole file runs for each item, so that no variable carries over from the last one.
function compile({ path, code }) {
  const callsItself = /^(await |void )?main\(\)/m.test(code);
  const main = callsItself ? "null" : 'typeof main === "function" ? main : null';
  const head = "return async () => {";
  const factory = vm.compileFunction(
    `${head}${code.replace(/^#!.*/, "")}\n;return ${main}}`,
    ["require", "module", "exports", "__filename", "__dirname", "setTimeout", "setInterval"],
    {
      filename: path,
      columnOffset: -head.length,
      importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
    },
  );
  return factory(createRequire(path), {}, {}, path, dirname(path), owned(setTimeout), owned(setInterval));
}

// A script's timers end with its run.
const owned =
  (setTimer) =>
  (...settings) => {
    const timer = setTimer(...settings);
    runs.getStore()?.timers.push(timer);
    return timer;
  };

const CALL = Symbol("call");
const runs = new AsyncLocalStorage();
let socket, events, tickets, body, latest;
let backlog = [];
let calls = 0;
let unsent = "";
let buffer = Buffer.allocUnsafe(65536);

class RunOver extends Error {}

// Writes that only wait for the verdict travel with the next message, which saves waking Python for each.
function send(message, withNext = false) {
  unsent += `${JSON.stringify(message)}\n`;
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

function currentRun() {
  const run = runs.getStore() ?? latest;
  if (run.over) throw new RunOver("this script's run has ended");
  return run;
}

function errorOf(thrown, number, site) {
  const error = Object.assign(new Error(thrown.message), { status: thrown.status, [CALL]: number });
  if (site) error.stack = site.stack.replace(/^.*/, () => String(error));
  return error;
}

function siteOf(caller) {
  const site = {};
  Error.captureStackTrace(site, caller);
  return site;
}

// The file and line of a call, for less than its stack would cost.
function placeOf(caller) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = frames;
  Error.stackTraceLimit = 1;
  const [frame] = siteOf(caller).stack;
  Error.prepareStackTrace = prepareStackTrace;
  Error.stackTraceLimit = stackTraceLimit;
  return [frame?.getFileName() ?? "", frame?.getLineNumber() ?? 0];
}

const frames = (_, found) => found;

function argument(value) {
  return typeof value === "function" || value instanceof Error ? String(value) : value;
}

function binding(name, kind) {
  return function call(...values) {
    const run = currentRun();
    const number = ++calls;
    while (values.length && values.at(-1) === undefined) values.pop();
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
    run.pending.set(number, pending);
    return pending.promise;
  };
}

function makeG(kinds) {
  const g = {};
  for (const [name, kind] of Object.entries(kinds)) {
    const path = name.split(".");
    const namespace = path.slice(0, -1).reduce((outer, step) => (outer[step] ??= {}), g);
    namespace[path.at(-1)] = binding(name, kind);
  }
  const { log, worker } = g;
  const { getContext } = worker;
  worker.getContext = () => currentRun().context ?? getContext();
  g.log = (...values) => log(...values.map((value) => (value === undefined ? "undefined" : value)));
  for (const level of ["log", "info", "warn", "error", "debug"]) console[level] = (...all) => log(format(...all));
  Object.defineProperty(g, "idempotencyKey", { get: binding("idempotencyKey", "ask") });
  return Object.defineProperty(g, "input", { get: () => currentRun().context?.item.data ?? currentRun().input });
}

function end(run, value, thrown, stray = false) {
  if (run.over) return;
  const took = performance.now() - run.began;
  // The ticket comes first: once guida has heard of the end, it may send tickets for another backlog.
  const next = backlog.length && !stray && takeTicket() ? backlog.shift() : null;
  try {
    send(["end", value, thrown, stray, took]);
  } catch (error) {
    send(["end", null, described(error), stray, took]);
  }
  run.over = true;
  run.timers.forEach(clearTimeout);
  events.ref();
  if (next) setImmediate(begin, next);
}

function takeTicket() {
  try {
    return fs.readSync(tickets, buffer, 0, 1) === 1;
  } catch {
    return false; // guida has taken the rest of the backlog back.
  }
}

function begin([context, input]) {
  latest = { context, input, began: performance.now(), over: false, pending: new Map(), timers: [] };
  runs.run(latest, execute, latest);
}

// With no main, a script has ended when nothing that it started is left, as under plain Node.
function idle(run) {
  run.awaitsIdle = true;
  if (!run.pending.size) events.unref();
  return new Promise((resolve) => process.once("beforeExit", resolve));
}

async function execute(run) {
  try {
    const main = await body();
    const value = main ? await main(g) : await idle(run).then(() => null);
    while ([...run.pending.values()].some(({ kind }) => kind === "finish")) {
      await new Promise((resolve) => (run.onSettled = () => setImmediate(resolve)));
    }
    end(run, run.context ? null : value, null);
  } catch (thrown) {
    end(run, null, thrown instanceof RunOver ? null : described(thrown));
  }
}

const handlers = {
  setup(script) {
    globalThis.g = makeG(script.calls);
    body = compile(script);
    send(["ready"]);
  },
  run(first, ...others) {
    backlog = others;
    begin(first);
  },
  settle(number, value, thrown) {
    const pending = latest.pending.get(number);
    if (!pending || latest.over) return;
    latest.pending.delete(number);
    if (latest.awaitsIdle && !latest.pending.size) events.unref();
    if (thrown) pending.reject(errorOf(thrown, number, pending.site));
    else pending.resolve(value);
    latest.onSettled?.();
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
    if (!(thrown instanceof RunOver)) end(runs.getStore() ?? latest, null, described(thrown), true);
  };
  process.on("uncaughtException", fail).on("unhandledRejection", fail);
  // A service manager signals every process. It is for guida to decide when the item stops.
  process.on("SIGTERM", () => {});
  process.exit = (status) => {
    end(currentRun(), null, status ? described(new Error(`process.exit(${status})`)) : null, true);
    throw new RunOver();
  };
}

function check() {
  try {
    compile(JSON.parse(fs.readFileSync(0, "utf8")));
  } catch (thrown) {
    process.stdout.write(JSON.stringify(described(thrown)));
  }
}

if (process.argv[2] === "check") check();
else serve(...process.argv.slice(2).map(Number));
