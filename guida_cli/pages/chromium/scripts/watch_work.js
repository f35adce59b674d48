// Runs before the scripts of a frame or a worker, and keeps account of the work that may still change the page.
//
// Requests and short timers hold a wait. Work that keeps coming back is a "routine": a chain of timers,
// an interval, an animation, a repeated request. It may be a step towards content or a clock that will
// never end, and only time tells. So a routine holds the wait for a limited time, the shorter the more
// it acts like a clock. Runs that add to the page are free.
const SHORT_TIMER = 1500;
const SLOW_TICK = 900;
const PATIENCE = { chain: 2500, poll: 1600, loop: 1000, clock: 600, counter: 2500 };
const FAST_TICK = 200;
const JOB_POLL = 3000;
const AFTER_INPUT = 1500; // What begins this soon after a click or a key is its doing.
const FEED_TIMER = 5000;
const REPEATS_BEFORE_POLLING = 4;
const FRAME = 16;

// The page may give these names to things of its own.
const { setTimeout, clearTimeout, requestAnimationFrame, scheduler, performance } = globalThis;
const { Promise, Map, Set, WeakMap, Proxy, Math, Number, Object, JSON, CustomEvent, parseFloat } = globalThis;
const isFrame = "document" in globalThis;
const { apply, construct } = Reflect;
const { toString } = Function.prototype;
const { parse, stringify: nativeStringify } = JSON;
const { defineProperty, deleteProperty, getOwnPropertyDescriptor } = Reflect;
// What JSON asks of the built-in types, as it is before the page's scripts have run.
const hookOf = ({ prototype }, name = "toJSON") => ({ prototype, name, native: getOwnPropertyDescriptor(prototype, name) });
const JSON_HOOKS = [Object, Array, String, Number, Boolean, Function, Date].map((type) => hookOf(type));
JSON_HOOKS.push(hookOf(Date, "toISOString"));

// Old libraries, such as Prototype, give arrays and dates a toJSON of their own. Those are set aside meanwhile.
function stringify(value, index = 0) {
  if (index === JSON_HOOKS.length) return nativeStringify(value);
  const { prototype, name, native } = JSON_HOOKS[index];
  const own = getOwnPropertyDescriptor(prototype, name);
  if (own?.value === native?.value && !own?.get) return stringify(value, index + 1);
  const install = (hook) => (hook ? defineProperty(prototype, name, hook) : deleteProperty(prototype, name));
  install(native);
  try {
    return stringify(value, index + 1);
  } finally {
    install(own);
  }
}

const now = performance.now.bind(performance);
const nativePostTask = scheduler?.postTask.bind(scheduler);
const postTask = (run, priority) =>
  nativePostTask ? nativePostTask(run, { priority }) : new Promise((done) => setTimeout(() => done(run())));

if (globalThis.__guidaJSON) return;
Object.defineProperty(globalThis, "__guidaJSON", { value: { parse, stringify } });

const pending = new Set();
let routines = new Map();
let waiting = null;
let running = null; // The timer whose task this is, and whether the wait had given up on it.
let ticking = false; // Whether this is the task of a slow interval.
let lastRun = null; // What the next change to the page is put down to.
let events = 0;
let wake = () => {};

const keyOfWork = (work) => (work.key ??= `${Math.round(Math.log2(work.delay + 1))} ${apply(toString, work.callback, [])}`);

// Polling that a click has started is waiting for its result, and holds the wait until it stops.
let lastInput = -Infinity;
let timersBeforeInput = new Set();
const startedByInput = new Set();

// How many timers lie between the latest input and the code that is running. A loop's number keeps rising.
let generation = 0;

function noteInput() {
  generation = 0;
  if (now() > lastInput + 100) {
    timersBeforeInput = new Set([...pending].filter((work) => work.callback).map(keyOfWork));
    startedByInput.clear();
  }
  lastInput = now();
}

function awaitsResult(work) {
  if (!work.callback || work.delay > JOB_POLL || !startedByInput.size || !startedByInput.has(keyOfWork(work))) return false;
  const { runs, polls } = routineOf(work);
  return polls || (!runs && work.interval);
}

function routineOf(work) {
  if (!routines.has(keyOfWork(work))) routines.set(work.key, { runs: 0, spent: 0 });
  return routines.get(work.key);
}

function holds(work) {
  if (work.cause?.dismissed) return false;
  if (awaitsResult(work)) return true;
  if (work.delay > SHORT_TIMER) {
    const isSinceScroll = waiting?.forFeed && !work.interval && work.since > waiting.began - SHORT_TIMER;
    return isSinceScroll && work.delay <= FEED_TIMER && !routineOf(work).runs;
  }
  if (work.interval && work.delay >= SLOW_TICK) return false;
  if (!work.key && !work.callback) return true;
  const { runs, spent, polls, effect } = routineOf(work);
  if (!runs) return spent <= PATIENCE.loop;
  if (!work.callback && !work.cause && runs < REPEATS_BEFORE_POLLING) return true;
  // A number that counts up to its value is no clock.
  if (effect === "retypes" && work.delay < FAST_TICK) return spent + work.delay <= PATIENCE.counter;
  if (work.delay >= SLOW_TICK && (effect || polls)) return false;
  if (effect === "rewrites" || effect === "retypes") return !work.interval && spent + work.delay <= PATIENCE.clock;
  return spent + work.delay <= PATIENCE[work.interval || work.frame ? "loop" : polls ? "poll" : "chain"];
}

function begin(work) {
  pending.add(Object.assign(work, { began: now(), generation }));
  if (work.frame) wake();
  return work;
}

function end(work) {
  if (!pending.delete(work)) return;
  if (!work.key && !work.callback && !work.cause?.dismissed) events++;
  wake();
}

function charge(work, time) {
  if (holds(work)) events++;
  const routine = routineOf(work);
  routine.runs++;
  routine.spent += time;
  lastRun = { routine, time };
}

// A proxy keeps the native function's name, length and look.
function wrap(owner, name, trap) {
  if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply: trap });
}

function watchTimers(set, clear, describe, armed = new Map()) {
  wrap(globalThis, set, (native, self, [callback, ...rest]) => {
    const work = { callback, since: now(), ...describe(rest[0]) };
    if (typeof callback !== "function") {
      if (!work.interval && work.delay <= SHORT_TIMER) holdUntil((done) => setTimeout(done, work.delay + 1));
      return apply(native, self, [callback, ...rest]);
    }
    const id = apply(native, self, [run, ...rest]);
    armed.set(id, begin(work));
    if (work.since < lastInput + AFTER_INPUT && !timersBeforeInput.has(keyOfWork(work))) startedByInput.add(work.key);
    return id;

    function run(...args) {
      generation = work.generation + (work.interval ? Infinity : 1);
      if (waiting) noteRun(work);
      if (!work.interval) {
        armed.delete(id);
        end(work);
      }
      ticking = work.interval && work.delay >= SLOW_TICK;
      try {
        return apply(callback, this, args);
      } finally {
        ticking = false;
      }
    }
  });
  wrap(globalThis, clear, (native, self, args) => {
    const work = armed.get(Number(args[0]));
    armed.delete(Number(args[0]));
    // A timer that is forever put off never runs. An interval that ends itself was no clock.
    if (work && waiting) routineOf(work).spent += now() - work.since;
    if (work && work === running?.work) running.dismissed = false;
    end(work);
    return apply(native, self, args);
  });
}

function noteRun(work) {
  const run = (running = { work, dismissed: routineOf(work).runs > 0 && !holds(work) });
  charge(work, Math.max(work.delay, 4));
  // The run lasts through its microtasks, where code goes on after `await sleep()`.
  const over = () => {
    if (running === run) running = null;
    wake();
  };
  postTask(over, "user-blocking");
}

function holdUntil(start, traits) {
  const work = begin({ delay: 0, ...traits });
  start(() => end(work));
  return work;
}

const timers = new Map(); // Either of the two clears cancels either kind.
const after = (delay) => ({ delay: Math.max(Number(delay) || 0, 0) });
watchTimers("setTimeout", "clearTimeout", after, timers);
watchTimers("setInterval", "clearInterval", (delay) => ({ ...after(delay), interval: true }), timers);
watchTimers("requestAnimationFrame", "cancelAnimationFrame", () => ({ delay: FRAME, frame: true }));
watchTimers("requestIdleCallback", "cancelIdleCallback", () => ({ delay: FRAME, frame: true }));
