// A process that many executions share. Only an answer from guida or a timer can wake one, and each gets a turn of the
// loop for that, so whatever happens in a turn belongs to one run. shared_nodes.py says how a run is kept from harming others.
"use strict";

const fs = require("node:fs");
const process = require("node:process");
const timers = require("node:timers");
const { outstanding, watchRaces } = require("./activity.js");
const { placeOf } = require("./callsites.js");
const { Channel } = require("./channel.js");
const { RunOver } = require("./errors.js");
const { Fence } = require("./fence.js");
const { gMaker, printTo } = require("./g.js");
const { Modules } = require("./modules.js");
const { watchSource } = require("./observed.js");
const { Run } = require("./run.js");
const { Script } = require("./script.js");

const MOST_OBSERVED = 1000;
// guida can begin on the calls of so many turns while this process takes the next ones.
const TURNS_TO_A_MESSAGE = 8;

const runs = new Map();
// The number of the turn, and the id of its run or 0. guida reads them from a file, even after a crash.
const turn = new Float64Array(2);
let channel, turnFile, script, fence, modules, gOf, closing;
let current = null;
let unsentTurns = 0;

class SharedRun extends Run {
  timers = new Set();
  losers = new Set();
  moduleSet = null;
  hasLeft = false;
  #isExact = true;
  #observations = 0;
  #onIdle = null;
  #onQuiet = null;
  #onWait = null;

  // The messages of several turns go together.
  flush() {}

  observe(source, read) {
    return super.observe(source) ?? this.note(source, read())[1];
  }

  // Keeps a value for a replay, and returns its entry.
  note(source, value) {
    const entry = [source, value];
    if (++this.#observations > MOST_OBSERVED) this.noteInexact();
    else (this.observed ??= []).push(entry);
    return entry;
  }

  // guida then moves it to a process of its own, before or after anything that it could not start over from.
  noteInexact() {
    if (this.#isExact) this.send("inexact");
    this.#isExact = false;
  }

  // Returns how long to wait. A replay does not wait again, unless the order of its timers and answers is in doubt.
  addTimer(timer, delay) {
    if (this.timers.size || this.pending.size) this.noteInexact();
    this.timers.add(timer);
    const hasFiredBefore = super.observe("timer");
    if (this.#isExact && hasFiredBefore === undefined) timer.entry = this.note("timer", false);
    return hasFiredBefore ? 0 : delay;
  }

  fireTimer(timer, callback) {
    if (!this.timers.delete(timer)) return;
    if (this.#isExact && timer.entry) timer.entry[1] = true;
    callback();
  }

  expect(...call) {
    if (this.timers.size) this.noteInexact();
    return super.expect(...call);
  }

  awaited() {
    const places = [...this.timers].filter((timer) => timer.hasRef()).map((timer) => timer.place);
    return outstanding([...this.pending.values()], places, this.losers.size);
  }

  whenIdle(callback) {
    this.#onIdle = callback;
  }

  whenQuiet(callback, onWait) {
    this.#onQuiet = callback;
    this.#onWait = onWait;
  }

  // Once all that its turn set off has happened.
  afterTurn() {
    const hasChangedBuiltIns = fence.sweep();
    if (this.over) return this.drop();
    if (hasChangedBuiltIns) return this.leave();
    // A module's timer may outlive a run, which only a process of its own allows.
    if (this.#onQuiet && !this.pending.size && this.#hasModuleTimer) return this.leave();
    if (this.#onQuiet) {
      const place = this.awaited();
      if (place) {
        this.#onWait?.(place);
        this.#onWait = null;
      } else {
        const callback = this.#onQuiet;
        this.#onQuiet = null;
        // Only the wait that follows main has no more of the script to run.
        if (this.hasReturned) callback();
        else nextTurn(this, callback);
      }
    } else if (this.#onIdle && !this.pending.size && ![...this.timers].some((timer) => timer.hasRef())) {
      this.#onIdle();
    }
  }

  get #hasModuleTimer() {
    return this.timers.size > 0 && [...this.timers].some(({ place: [file] }) => file !== script.path);
  }

  end(value, thrown) {
    if (this.over) return;
    // A module might keep a promise of unfinished work, which will now never settle.
    if (this.moduleSet && !thrown && !this.pending.size && !this.timers.size) modules.giveBack(this.moduleSet);
    this.sendEnd(value, thrown, false, 0);
    this.drop();
  }

  leave() {
    this.hasLeft = true;
    this.send("leave");
    this.drop();
  }

  // With no answers and no timers, nothing can wake it again.
  drop() {
    this.over = true;
    runs.delete(this.id);
    for (const timer of this.timers) timer.close();
  }
}

class Timer {
  #run = current;
  #handle;

  constructor(callback, delay, values, place) {
    this.place = place;
    const fire = () => this.#run.fireTimer(this, () => callback.apply(this, values));
    this.#handle = timers.setTimeout(takeTurn, this.#run.addTimer(this, delay), this.#run, fire);
  }

  hasRef() {
    return this.#handle.hasRef();
  }

  ref() {
    this.#handle.ref();
    return this;
  }

  unref() {
    this.#handle.unref();
    return this;
  }

  close() {
    this.#run.timers.delete(this);
    this.#handle.close();
    return this;
  }

  refresh() {
    leave();
  }

  [Symbol.toPrimitive]() {
    leave();
  }
}

function setTimeout(callback, delay, ...values) {
  runFor(null);
  return typeof callback === "function" ? new Timer(callback, delay, values, placeOf(setTimeout)) : leave();
}

function clearTimeout(timer) {
  if (timer instanceof Timer) timer.close();
}

function runFor(own) {
  if (!current || current.over) throw new RunOver();
  // A module has kept an earlier run's `g`. A process of its own explains that mistake.
  return own && own !== current ? leave() : current;
}

const liveRun = () => (current && !current.over ? current : null);

function leave() {
  runFor(null).leave();
  throw new RunOver();
}

function load(from, id) {
  const run = runFor(null);
  // The module's state comes from earlier runs, and would be another in another process.
  run.noteInexact();
  return modules.load(run, from, id);
}

function showProgress() {
  turn[0]++;
  turn[1] = current?.id ?? 0;
  fs.writeSync(turnFile, turn, 0, turn.byteLength, 0);
}

// Node runs all promise callbacks between two immediates or timers, so the previous turn is over by now.
function switchTo(run) {
  current?.afterTurn();
  current = run;
  if (!run || ++unsentTurns > TURNS_TO_A_MESSAGE) {
    unsentTurns = run ? 1 : 0;
    channel.flush();
  }
  showProgress();
}

function takeTurn(run, action) {
  if (run.over) return;
  switchTo(run);
  closing ??= timers.setImmediate(closeTurns);
  if (run.over) return;
  script.instance = run.instance;
  try {
    action();
  } catch (thrown) {
    onUncaught(thrown);
  }
}

const nextTurn = (run, action) => timers.setImmediate(takeTurn, run, action);

function closeTurns() {
  closing = null;
  switchTo(null);
}

function onUncaught(thrown) {
  if (!current) throw thrown;
  if (!current.over && !(thrown instanceof RunOver)) current.failUncaught(thrown);
}

const handlers = {
  setup(settings) {
    gOf = gMaker(settings.calls, { runFor, logFor: liveRun });
    const g = (globalThis.g = gOf(null));
    printTo(g.log);
    watchRaces(() => current);
    watchSource("now", liveRun);
    watchSource("random", liveRun);
    fence = new Fence({ leave, load, noteInexact: () => liveRun()?.noteInexact(), watchUuids: () => watchSource("uuid", liveRun) });
    fence.erect({ g, setTimeout, clearTimeout });
    modules = new Modules(fence, showProgress);
    script = new Script(settings, fence);
    channel.queue(["ready"]);
    channel.flush();
  },
  run(start) {
    const run = new SharedRun(channel, start);
    runs.set(run.id, run);
    nextTurn(run, () => run.execute(script, gOf(run)));
  },
  settle(id, ...answer) {
    const run = runs.get(id);
    if (run) nextTurn(run, () => run.settle(...answer));
  },
  drop(id) {
    runs.get(id)?.drop();
  },
};

function onMessages(messages) {
  for (const [kind, ...content] of messages) handlers[kind](...content);
  // Behind their turns, or the answers would wait for another round of the loop.
  timers.clearImmediate(closing);
  closing = timers.setImmediate(closeTurns);
}

function serve(calls, events, turns) {
  turnFile = turns;
  channel = new Channel(calls, events, onMessages);
  process.on("uncaughtException", onUncaught).on("unhandledRejection", onUncaught);
}

module.exports = { serve };
