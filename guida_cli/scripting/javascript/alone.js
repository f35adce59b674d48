// A process that runs one execution at a time. The script may do anything here, since the process can be killed.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const fs = require("node:fs");
const { Activity, watch } = require("./activity.js");
const { Channel } = require("./channel.js");
const { RunOver, described } = require("./errors.js");
const { watchFetch } = require("./fetch.js");
const { gMaker, printTo } = require("./g.js");
const { watchSource } = require("./observed.js");
const { Run } = require("./run.js");
const { Script, forgetUndeclared } = require("./script.js");

const POLL_MILLISECONDS = 2;
const LATE_CALL =
  "was called for an earlier item, whose run has ended, so the call is lost. Await the work that makes it. " +
  "In a module, take g as an argument each time, rather than keeping it or using the global one";

const runs = new AsyncLocalStorage();
const ticket = Buffer.alloc(1);
let channel, tickets, script, gOf, latest, clearUndeclared;
let backlog = [];
let putOff = 0;
let isOwnPromise = false;

class LoneRun extends Run {
  activity = new Activity(script.path, () => this.observe("timer"));
  // It has left work behind that could run on beside the next item, so guida must end the process.
  isTainted = false;
  wasCutShort = false;
  onIdle = null;
  #began = performance.now();
  #isQuiet = false;

  flush() {
    channel.flush();
  }

  expect(number, kind, site) {
    const promise = super.expect(number, kind, site);
    this.activity.callSites.set(promise, site);
    channel.keepAlive(true);
    return promise;
  }

  settle(number, ...answer) {
    this.activity.callSites.delete(this.pending.get(number)?.promise);
    super.settle(number, ...answer);
    if (!this.over && this.onIdle && !this.pending.size) channel.keepAlive(false);
  }

  awaited() {
    return this.activity.awaited([...this.pending.values()]);
  }

  // Node says when its loop has run empty.
  whenIdle(callback) {
    this.onIdle = callback;
    if (!this.pending.size) channel.keepAlive(false);
  }

  whenQuiet(callback, onWait) {
    let timer;
    const done = () => {
      clearTimeout(timer);
      this.onIdle = null;
      channel.keepAlive(true);
      this.#isQuiet = this.hasReturned;
      callback();
    };
    const look = () => {
      if (this.over) return;
      const place = this.awaited();
      if (!place) return done();
      if (!timer) onWait?.(place);
      clearTimeout(timer);
      timer = setTimeout(look, POLL_MILLISECONDS).unref();
      this.whenIdle(done);
    };
    setImmediate(look);
  }

  onSettled(...promiseAndHandlers) {
    isOwnPromise = true;
    super.onSettled(...promiseAndHandlers);
    isOwnPromise = false;
  }

  fail(thrown) {
    this.isTainted ||= this.activity.continuations.size > 0;
    super.fail(thrown);
  }

  failUncaught(thrown) {
    this.isTainted = true;
    super.failUncaught(thrown);
  }

  end(value, thrown) {
    if (this.over) return;
    if (process.exitCode) thrown ??= described(new Error(`the script set process.exitCode to ${process.exitCode}`));
    process.exitCode = 0;
    const took = performance.now() - this.#began;
    // The ticket comes first: once guida has heard of the end, it may send tickets for another backlog.
    const next = backlog.length && !this.isTainted && takeTicket() ? backlog.shift() : null;
    this.sendEnd(value, thrown, this.isTainted, took);
    channel.flush();
    this.over = true;
    this.wasCutShort = Boolean(thrown || this.activity.losers.size);
    this.activity.clearTimers();
    channel.keepAlive(true);
    // The next run begins in a new turn of the loop, unless this one has just had that turn.
    if (next && this.#isQuiet) begin(next);
    else if (next) setImmediate(begin, next);
  }
}

const contextRun = () => runs.getStore() ?? latest;

// The run that a call is for. A script's `g` has its own, since the callbacks of a connection that a module keeps
// all come in the async context of the run that opened it. The global `g`, which modules see, has only that context.
function runFor(own, name) {
  const run = own ?? contextRun();
  if (!run.over) return run;
  if (!run.wasCutShort) reportLate(`g.${name}`);
  throw new RunOver();
}

function reportLate(call) {
  const error = new Error(`${call} ${LATE_CALL}`);
  if (latest.over) {
    fs.writeSync(2, `${error.stack.split("\n").filter((line) => !line.includes(__dirname)).join("\n")}\n`);
  } else {
    latest.hasReturned = true; // Its writes may be incomplete, so its verdict must not stand.
    latest.failUncaught(error);
  }
}

// A line of the log is not worth failing for, so a late one goes to the run that is going.
const logFor = (own) => [own, latest].find((run) => run && !run.over) ?? null;

// A request from the callback of a kept connection comes in an earlier run's context, and is the current run's.
function runForFetch() {
  if (contextRun().wasCutShort) throw new RunOver();
  if (!latest.over) return latest;
  reportLate("fetch");
  throw new RunOver();
}

function takeTicket() {
  try {
    return fs.readSync(tickets, ticket, 0, 1) === 1;
  } catch {
    return false; // guida has taken the rest of the backlog back.
  }
}

function begin(start) {
  const run = (latest = new LoneRun(channel, start));
  clearUndeclared();
  for (const source of run.sourcesToReplay) watchSource(source, () => latest);
  runs.run(run, () => run.execute(script, gOf(run)));
}

const handlers = {
  setup(settings) {
    gOf = gMaker(settings.calls, { runFor, logFor });
    globalThis.g = gOf(null);
    printTo(globalThis.g.log);
    script = new Script(settings);
    clearUndeclared = forgetUndeclared(script.path);
    watch(script.path, () => (isOwnPromise || !latest || contextRun().over ? null : latest.activity));
    watchFetch(runForFetch);
    channel.queue(["ready"]);
    channel.flush();
  },
  run(first, ...others) {
    backlog = others;
    begin(first);
  },
  settle(id, ...answer) {
    if (id === latest.id) latest.settle(...answer);
  },
};

const handle = ([kind, ...content]) => handlers[kind](...content);

// Messages keep their order, and each has a turn of its own, as in a shared process. So a replay takes the same course.
function onMessages(messages) {
  const first = putOff ? null : messages.shift();
  putOff += messages.length;
  for (const message of messages) setImmediate(() => (putOff--, handle(message)));
  if (first) handle(first);
}

function onUncaught(thrown) {
  if (!latest) throw thrown;
  // An error in the callback of a kept connection comes in the context of an earlier run.
  if (thrown instanceof RunOver || latest.over || (contextRun().over && contextRun().wasCutShort)) return;
  latest.failUncaught(thrown);
}

function serve(calls, events, ticketPipe) {
  tickets = ticketPipe;
  channel = new Channel(calls, events, onMessages);
  process.on("uncaughtException", onUncaught).on("unhandledRejection", onUncaught);
  // In a new turn of the loop, or Node would exit if the callback left nothing to wait for.
  process.on("beforeExit", () => latest?.onIdle && runs.run(latest, setImmediate, latest.onIdle));
  process.exit = (status) => {
    const run = contextRun();
    run.isTainted = true;
    run.end(null, status ? described(new Error(`process.exit(${status})`)) : null);
    throw new RunOver();
  };
}

module.exports = { serve };
