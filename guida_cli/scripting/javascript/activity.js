// What a run has started and not finished, so that it does not end while a write is still to come.
"use strict";

const net = require("node:net");
const { promiseHooks } = require("node:v8");
const { placeOf, placeOfSite } = require("./callsites.js");

// For work that may or may not lead back to the script, such as a module's timer or a message with no reply yet.
const GRACE_MILLISECONDS = 2000;
const NODE_REQUEST = /Req|ConnectWrap|Immediate/;

const timers = new WeakMap();
const neverAnswered = new WeakSet();

// The place of a call on `g` or a timer that must end first, or null. `losers` counts the promises that have lost a race.
function outstanding(calls, timerPlaces, losers) {
  const request = calls.find(({ kind }) => kind === "finish");
  if (request) return placeOfSite(request.site);
  // A loser waits for a call or a timer of its own, so only a surplus shows other work.
  if (calls.length + timerPlaces.length <= losers) return null;
  return calls.length ? placeOfSite(calls[0].site) : timerPlaces[0];
}

class Activity {
  // Each `await` and `then` of the script's own file that is still waiting, with its place. For one that waits for a
  // call on `g`, it is the call's site, which may be in any file. That spares a look at the stack for each.
  continuations = new Map();
  // The promises of its calls on `g` that have no answer yet.
  callSites = new Map();
  timers = new Set();
  // The sockets that it has written to, with how much each had received by then.
  sockets = new Map();
  // Promises that are left pending by a `Promise.race` or `any`. The script has chosen not to wait for them.
  losers = new Set();
  #graceEndsAt = null;
  #path;

  // `hasFiredBefore` says whether the script's next timer had run out before its run was moved to this process.
  constructor(path, hasFiredBefore) {
    this.#path = path;
    this.hasFiredBefore = hasFiredBefore;
  }

  // The place of something that must end first, or null. `calls` are the calls on `g` that have no answer yet.
  awaited(calls) {
    const timerPlaces = [...this.timers].filter((timer) => timer.isScripts && timer.isPending).map((timer) => timer.place);
    const place = outstanding(calls, timerPlaces, this.losers.size) ?? (this.losers.size ? null : this.#continuation());
    if (place) this.#graceEndsAt = null;
    return place ?? (this.#inGrace() ? ["", 0] : null);
  }

  #continuation() {
    for (const where of this.continuations.values()) {
      const place = Array.isArray(where) ? where : placeOfSite(where);
      if (place[0] === this.#path) return place;
    }
  }

  #inGrace() {
    const unanswered = [];
    for (const [socket, read] of this.sockets) {
      if (!socket.destroyed && socket.bytesRead === read && !neverAnswered.has(socket)) unanswered.push(socket);
    }
    const isBusy =
      unanswered.length ||
      [...this.timers].some((timer) => !timer.isScripts && timer.isPending) ||
      process.getActiveResourcesInfo().some((kind) => NODE_REQUEST.test(kind));
    if (!isBusy) return false;
    if (performance.now() < (this.#graceEndsAt ??= performance.now() + GRACE_MILLISECONDS)) return true;
    for (const socket of unanswered) neverAnswered.add(socket);
    return false;
  }

  // The script's own timers end with its run. Those of a module stay, as the module does.
  clearTimers() {
    for (const { isScripts, handle } of this.timers) if (isScripts) clearTimeout(handle);
  }
}

class Timer {
  constructor(place, isScripts, delay, repeats) {
    Object.assign(this, { place, isScripts, repeats, dueAt: performance.now() + (Number(delay) || 0) });
  }

  // The time limit covers ways of clearing it that are not seen here.
  get isPending() {
    return !this.repeats && this.handle.hasRef() && performance.now() < this.dueAt + GRACE_MILLISECONDS;
  }
}

// Starts watching. `current` returns the activity of the run that the calling code belongs to, if that is still going.
function watch(path, current) {
  watchContinuations(path, current);
  watchRaces(current);
  watchTimers(path, current);
  watchSockets(current);
}

function watchContinuations(path, current) {
  const owners = new WeakMap();
  function init(promise, parent) {
    const activity = parent && current();
    if (!activity) return;
    // Up to two built-ins come first: `catch` calls `then`.
    const where = activity.callSites.get(parent) ?? placeOf(init, 3);
    if (Array.isArray(where) && where[0] !== path) return;
    activity.continuations.set(promise, where);
    owners.set(promise, activity);
  }
  promiseHooks.createHook({ init, settled: (promise) => void owners.get(promise)?.continuations.delete(promise) });
}

function watchRaces(current) {
  for (const name of ["race", "any"]) {
    const race = Promise[name];
    Promise[name] = function racing(entries) {
      const activity = current();
      if (!activity || !entries?.[Symbol.iterator]) return race.call(this, entries);
      const all = [...entries];
      const pending = new Set(all.filter((one) => one instanceof Promise));
      for (const one of pending) {
        const settled = () => pending.delete(one) && activity.losers.delete(one);
        one.then(settled, settled);
      }
      return race.call(this, all).finally(() => pending.forEach((one) => activity.losers.add(one)));
    };
  }
}

function watchTimers(path, current) {
  const isUsers = (file) => file && !file.startsWith("node:") && !file.includes("/node_modules/") && !file.startsWith(__dirname);
  for (const name of ["setTimeout", "setInterval"]) {
    function apply(start, _, [callback, delay, ...values]) {
      const activity = typeof callback === "function" && current();
      const place = activity ? placeOf(apply) : [""];
      const isScripts = place[0] === path;
      if (!isScripts && (!isUsers(place[0]) || delay > GRACE_MILLISECONDS)) return start(callback, delay, ...values);
      if (isScripts && name === "setTimeout" && activity.hasFiredBefore()) delay = 0;
      const timer = new Timer(place, isScripts, delay, name === "setInterval");
      timer.handle = start(function () {
        if (!timer.repeats) activity.timers.delete(timer);
        callback.apply(this, values);
      }, delay);
      timers.set(timer.handle, { timer, activity });
      activity.timers.add(timer);
      return timer.handle;
    }
    globalThis[name] = new Proxy(globalThis[name], { apply });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    const clear = globalThis[name];
    globalThis[name] = (handle) => {
      const known = timers.get(handle);
      known?.activity.timers.delete(known.timer);
      clear(handle);
    };
  }
}

function watchSockets(current) {
  const { write } = net.Socket.prototype;
  net.Socket.prototype.write = function (...values) {
    current()?.sockets.set(this, this.bytesRead);
    return write.apply(this, values);
  };
}

module.exports = { Activity, outstanding, watch, watchRaces };
