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
const { fence } = require("./fence.js");
const { gMaker, printTo } = require("./g.js");
const { Modules } = require("./modules.js");
const { Run } = require("./run.js");
const { Script } = require("./script.js");

const runs = new Map();
// The number of the turn, and the id of its run or 0. guida reads them from a file, even after a crash.
const turn = new Float64Array(2);
let channel, turnFile, script, modules, gOf, closing;
let current = null;

class SharedRun extends Run {
  timers = new Set();
  losers = new Set();
  moduleSet = null;
  #onIdle = null;
  #onQuiet = null;
  #onWait = null;

  // All messages go together, after the last turn that is due.
  flush() {}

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
    if (this.over) return this.drop();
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

  end(_, thrown) {
    if (this.over) return;
    // A module might keep a promise of unfinished work, which will now never settle.
    if (this.moduleSet && !thrown && !this.pending.size && !this.timers.size) modules.giveBack(this.moduleSet);
    this.send("end", null, thrown, false, 0);
    this.drop();
  }

  leave() {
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
    this.#run.timers.add(this);
    const fire = () => this.#run.timers.delete(this) && callback.apply(this, values);
    this.#handle = timers.setTimeout(takeTurn, delay, this.#run, fire);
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

const logFor = () => (current && !current.over ? current : null);

function leave() {
  runFor(null).leave();
  throw new RunOver();
}

function loadOwn(from, id) {
  const run = runFor(null);
  return modules.load((run.moduleSet ??= modules.takeSet()), from, id);
}

// Node runs all promise callbacks between two immediates or timers, so the previous turn is over by now.
function switchTo(run) {
  current?.afterTurn();
  current = run;
  turn[0]++;
  turn[1] = run?.id ?? 0;
  fs.writeSync(turnFile, turn, 0, turn.byteLength, 0);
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
  channel.flush();
}

function onUncaught(thrown) {
  if (!current) throw thrown;
  if (!current.over && !(thrown instanceof RunOver)) current.failUncaught(thrown);
}

const handlers = {
  setup(settings) {
    gOf = gMaker(settings.calls, { runFor, logFor });
    const g = (globalThis.g = gOf(null));
    printTo(g.log);
    watchRaces(() => current);
    const scope = fence(leave, { g, setTimeout, clearTimeout }, loadOwn);
    modules = new Modules(scope);
    script = new Script(settings, scope);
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
