// Runs before a page's own scripts, and keeps account of the work that may still change the page.
//
// Requests and short timers hold a wait. Work that keeps coming back is a "routine": a chain of timers,
// an interval, an animation, a repeated request. It may be a step towards content or a clock that will
// never end, and only time tells. So a routine holds the wait for a limited time, the shorter the more
// it acts like a clock. Runs that add to the page are free.
(() => {
  if (window !== top) return;

  const SHORT_TIMER = 1500;
  const SLOW_TICK = 900;
  const PATIENCE = { chain: 2500, poll: 1600, loop: 1000, clock: 600 };
  const FIRST_MESSAGE = 500;
  const SHORT_REDIRECT = 5000;
  const FRAME = 16;

  const { setTimeout, clearTimeout, requestAnimationFrame, Promise, scheduler } = window;
  const { apply, construct } = Reflect;
  const { toString } = Function.prototype;
  const now = performance.now.bind(performance);

  const pending = new Set();
  let routines = new Map();
  let waiting = null;
  let running = null; // The timer whose task this is, and whether the wait had given up on it.
  let lastRun = null; // What the next change to the page is put down to.
  let events = 0;
  let wake = () => {};

  function routineOf(work) {
    work.key ??= `${Math.round(Math.log2(work.delay + 1))} ${apply(toString, work.callback, [])}`;
    if (!routines.has(work.key)) routines.set(work.key, { runs: 0, spent: 0 });
    return routines.get(work.key);
  }

  function holds(work) {
    if (work.cause?.dismissed || work.delay > SHORT_TIMER) return false;
    if (work.interval && work.delay >= SLOW_TICK) return false;
    if (!work.key && !work.callback) return true;
    const { runs, spent, polls, effect } = routineOf(work);
    if (!runs) return spent <= PATIENCE.loop;
    if (work.delay >= SLOW_TICK && (effect || polls)) return false;
    if (effect === "rewrites") return !work.interval && spent + work.delay <= PATIENCE.clock;
    return spent + work.delay <= PATIENCE[work.interval || work.frame ? "loop" : polls ? "poll" : "chain"];
  }

  function begin(work) {
    pending.add(work);
    if (work.frame) wake();
    return work;
  }

  function end(work) {
    if (pending.delete(work)) wake();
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
    if (owner[name]) owner[name] = new Proxy(owner[name], { apply: trap });
  }

  // Timers

  function watchTimers(set, clear, describe, armed = new Map()) {
    wrap(window, set, (native, self, [callback, ...rest]) => {
      const work = { callback, since: now(), ...describe(rest[0]) };
      if (typeof callback !== "function") {
        if (!work.interval && work.delay <= SHORT_TIMER) holdUntil((done) => setTimeout(done, work.delay + 1));
        return apply(native, self, [callback, ...rest]);
      }
      const id = apply(native, self, [run, ...rest]);
      armed.set(id, begin(work));
      return id;

      function run(...args) {
        if (waiting) noteRun(work);
        if (!work.interval) {
          armed.delete(id);
          end(work);
        }
        return apply(callback, this, args);
      }
    });
    wrap(window, clear, (native, self, args) => {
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
    scheduler.postTask(over, { priority: "user-blocking" });
  }

  function holdUntil(start, traits) {
    const work = begin({ delay: 0, ...traits });
    start(() => end(work));
  }

  const timers = new Map(); // Either of the two clears cancels either kind.
  const after = (delay) => ({ delay: Math.max(Number(delay) || 0, 0) });
  watchTimers("setTimeout", "clearTimeout", after, timers);
  watchTimers("setInterval", "clearInterval", (delay) => ({ ...after(delay), interval: true }), timers);
  watchTimers("requestAnimationFrame", "cancelAnimationFrame", () => ({ delay: FRAME, frame: true }));
  watchTimers("requestIdleCallback", "cancelIdleCallback", () => ({ delay: FRAME, frame: true }));

  // Observers report after the next frame, and lazy content waits for them.
  for (const observer of [IntersectionObserver, ResizeObserver]) {
    wrap(observer.prototype, "observe", (native, self, args) => {
      holdUntil((done) => requestAnimationFrame(() => setTimeout(done)), { frame: true, cause: running });
      return apply(native, self, args);
    });
  }

  // Requests

  function request(key, cause = running) {
    const work = begin({ key, cause, delay: 0 });
    const started = now();
    return () => {
      if (waiting && pending.has(work) && key) {
        const time = now() - started;
        charge(work, time);
        if (cause) charge(cause.work, time);
        lastRun.routine.polls = true;
      }
      end(work);
    };
  }

  const keyOf = (url, body) => `${url} ${typeof body === "string" ? body : body ? now() : ""}`;
  const causes = new WeakMap();

  wrap(window, "fetch", (native, self, args) => {
    const [target, options] = args;
    const cause = running;
    const done = request(keyOf(target?.url ?? target, options?.body ?? target?.method === "POST"));
    const noted = (response) => (causes.set(response, cause), response);
    return apply(native, self, args).then(noted).finally(done);
  });

  // fetch() resolves at the headers, and the body may be long in coming.
  const reading = (response) => request(null, causes.get(response));
  for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
    wrap(Response.prototype, name, (native, self, args) => apply(native, self, args).finally(reading(self)));
  }

  const body = Object.getOwnPropertyDescriptor(Response.prototype, "body");
  wrap(body, "get", (native, self) => {
    if (causes.has(self) && !self.bodyUsed && !self.headers.get("content-type")?.includes("event-stream")) {
      const done = reading(self);
      causes.delete(self);
      const copy = apply(native, self.clone(), []);
      Promise.resolve(copy?.pipeTo(new WritableStream())).then(done, done);
    }
    return apply(native, self, []);
  });
  Object.defineProperty(Response.prototype, "body", body);

  const opened = new WeakMap();
  wrap(XMLHttpRequest.prototype, "open", (native, self, args) => {
    opened.get(self)?.done?.();
    opened.set(self, { url: args[1] });
    return apply(native, self, args);
  });
  wrap(XMLHttpRequest.prototype, "send", (native, self, args) => {
    const result = apply(native, self, args);
    const sent = opened.get(self);
    const over = () => self.readyState === self.DONE || self.readyState === self.UNSENT;
    if (sent && !over()) {
      sent.done = request(keyOf(sent.url, args[0]));
      // A load handler may have sent the object on its next request by the time that this one ends.
      self.addEventListener("loadend", () => over() && sent.done());
    }
    return result;
  });

  // A channel stays open for good, but its first message often carries the content.
  for (const name of ["EventSource", "WebSocket", "Worker"]) {
    window[name] = new Proxy(window[name], {
      construct(native, args, target) {
        const channel = construct(native, args, target);
        const done = request(`${name} ${args[0]}`);
        for (const event of ["message", "error"]) channel.addEventListener(event, done, { once: true });
        setTimeout(done, FIRST_MESSAGE);
        return channel;
      },
    });
  }

  // Resources. Which ones are still loading is known only outside the page; see settle.py.

  const loaded = new Set();
  let compiledAt = 0;
  function noteLoaded(entries) {
    for (const { name, initiatorType, responseEnd, decodedBodySize } of entries) {
      if (initiatorType === "fetch" || initiatorType === "xmlhttprequest") continue;
      loaded.add(name.split("#")[0]);
      // Nothing tells when a script that came late has been compiled and run.
      if (initiatorType === "script" && !(responseEnd <= loadedAt && hasTag(name))) {
        compiledAt = Math.max(compiledAt, responseEnd + 30 + decodedBodySize / 5000);
      }
    }
    wake();
  }
  const hasTag = (url) => [...document.scripts].some((script) => script.src === url);
  const resources = new PerformanceObserver((list) => noteLoaded(list.getEntries()));
  resources.observe({ type: "resource" });

  let loadedAt = Infinity;
  addEventListener("load", () => {
    loadedAt = now();
    wake();
  });

  // Changes

  let growth = 0; // Against the most that the page has held.
  const sizeOf = (nodes) => [...nodes].reduce((size, node) => size + 1 + (node.textContent?.length ?? 0), 0);
  const changes = new MutationObserver((records) => {
    for (const { type, target, oldValue, addedNodes, removedNodes } of records) {
      growth += type === "characterData" ? target.length - oldValue.length : 0;
      growth += sizeOf(addedNodes) - sizeOf(removedNodes);
    }
    if (growth > 0) events++;
    if (lastRun) lastRun.routine.effect = growth > 0 ? "grows" : "rewrites";
    if (lastRun && growth > 0) lastRun.routine.spent -= lastRun.time;
    growth = Math.min(growth, 0);
    lastRun = null;
  });
  const EVERY_CHANGE = { subtree: true, childList: true, attributes: true, characterDataOldValue: true };

  // The wait

  function aboutToRefresh(header) {
    const refresh = header ?? document.querySelector("meta[http-equiv=refresh i]")?.content;
    const delay = parseFloat(refresh) * 1000;
    const redirects = /[;,]\s*\S/.test(refresh);
    return delay <= (redirects ? SHORT_REDIRECT : 0) && now() < loadedAt + delay + 1000;
  }

  const isLoading = (image) => !image.complete && image.loading !== "lazy";

  function busy(wait) {
    noteLoaded(resources.takeRecords());
    if (document.readyState !== "complete" || now() < compiledAt) return true;
    if (now() < wait.recheckAt && wait.loading.some((url) => !loaded.has(url))) return true;
    if (wait.images && [...document.images].some(isLoading)) return true;
    return [...pending].some(holds) || aboutToRefresh(wait.refresh);
  }

  const nextEvent = () =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, now() < compiledAt ? 10 : 50);
      wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });

  // Resolves when the page has no task ready to run, such as a slice of a framework's rendering.
  const idle = () => scheduler.postTask(() => {}, { priority: "background" });

  let lastNumber = null;

  // Resolves to the resources that have loaded, or to null to be drawn and asked again.
  async function settle(wait) {
    if (wait.number !== lastNumber) {
      // What was a clock before a click may be the answer to it now.
      routines = new Map();
      growth = 0;
      lastRun = null;
    }
    lastNumber = wait.number;
    waiting = wait;
    wait.recheckAt = now() + 250;
    changes.observe(document, EVERY_CHANGE);
    try {
      while (waiting === wait) {
        if (!wait.drawn && [...pending].some((work) => work.frame)) return null;
        // A page whose connection has dropped stays loading for good, which is seen only outside.
        if (document.readyState === "loading" && now() > wait.recheckAt) return null;
        const before = events;
        if (busy(wait)) {
          await nextEvent();
        } else {
          await idle();
          if (events === before && !busy(wait)) return [...loaded];
        }
      }
    } finally {
      if (waiting === wait) {
        changes.disconnect();
        waiting = null;
      }
    }
  }

  Object.defineProperty(window, Symbol.for("guida.settle"), { value: settle });
})();
