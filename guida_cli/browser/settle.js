// Runs before a page's own scripts, and keeps account of the work that may still change the page.
//
// Requests and short timers hold a wait. Code that keeps coming back is a "routine": a chain of
// timers, an interval, an animation, a request that is repeated. It may be a step towards content, or
// a clock that will never end, and only time tells. So a routine holds the wait for a limited time,
// which is shorter once it is seen to rewrite the page in place. Runs that add to the page are free.
(() => {
  if (window !== top) return;

  const SHORT_TIMER = 1500;
  const SLOW_TICK = 1000;
  const PATIENCE = 1600;
  const PATIENCE_WITH_REWRITES = 600;
  const FIRST_MESSAGE = 500;
  const FRAME = 16;
  const COMPILING = 30;

  const { setTimeout, clearTimeout, requestAnimationFrame, Promise, MutationObserver } = window;
  const now = performance.now.bind(performance);
  const postTask = scheduler.postTask.bind(scheduler);
  const sourceOf = Function.prototype.call.bind(Function.prototype.toString);

  const pending = new Set();
  let routines = new Map();
  let lastRun = null;
  let events = 0;
  let wake = () => {};

  function routineOf(work) {
    work.key ??= `${Math.round(Math.log2(work.delay + 1))} ${sourceOf(work.callback)}`;
    if (!routines.has(work.key)) routines.set(work.key, { runs: 0, spent: 0, rewrites: false });
    return routines.get(work.key);
  }

  function holds(work) {
    if (work.cause && !holds(work.cause)) return false;
    if (work.delay > SHORT_TIMER || (work.interval && work.delay >= SLOW_TICK)) return false;
    if (!work.key && !work.callback) return true;
    const { runs, spent, rewrites } = routineOf(work);
    if (!runs) return true;
    if (work.delay >= SLOW_TICK * 0.9 || (work.interval && rewrites)) return false;
    return spent + work.delay <= (rewrites ? PATIENCE_WITH_REWRITES : PATIENCE);
  }

  function begin(work) {
    pending.add(work);
    return work;
  }

  function end(work) {
    if (pending.delete(work)) wake();
  }

  function charge(work, time) {
    if (!waiting || !(work.key || work.callback)) return;
    if (holds(work)) events++;
    const routine = routineOf(work);
    routine.runs++;
    routine.spent += time;
    lastRun = { routine, time };
  }

  // A proxy keeps the native function's name, length and look.
  function wrap(owner, name, apply) {
    if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply });
  }

  // Timers

  let running = null;

  function watchTimers(set, clear, describe, armed = new Map()) {
    wrap(window, set, (native, self, [callback, ...rest]) => {
      if (typeof callback !== "function") {
        if (set === "setTimeout" && !(rest[0] > SHORT_TIMER)) holdFor(Number(rest[0]) + 1);
        return Reflect.apply(native, self, [callback, ...rest]);
      }
      const work = { callback, ...describe(rest[0]) };
      const id = Reflect.apply(native, self, [run, ...rest]);
      armed.set(id, begin(work));
      return id;

      function run(...args) {
        charge(work, Math.max(work.delay, 4));
        if (!work.interval) armed.delete(id), pending.delete(work);
        running = work;
        try {
          return Reflect.apply(callback, this, args);
        } finally {
          running = null;
          wake();
        }
      }
    });
    wrap(window, clear, (native, self, args) => {
      end(armed.get(Number(args[0])));
      armed.delete(Number(args[0]));
      return Reflect.apply(native, self, args);
    });
  }

  function holdFor(time) {
    const work = begin({ delay: 0 });
    setTimeout(() => end(work), time);
  }

  const timers = new Map(); // Either of the two clears cancels either kind.
  const milliseconds = (delay) => Math.max(Number(delay) || 0, 0);
  watchTimers("setTimeout", "clearTimeout", (delay) => ({ delay: milliseconds(delay) }), timers);
  watchTimers("setInterval", "clearInterval", (delay) => ({ delay: milliseconds(delay), interval: true }), timers);
  watchTimers("requestAnimationFrame", "cancelAnimationFrame", () => ({ delay: FRAME }));
  watchTimers("requestIdleCallback", "cancelIdleCallback", () => ({ delay: FRAME }));

  // Observers report after the next frame, and lazy content waits for them.
  for (const observer of [IntersectionObserver, ResizeObserver]) {
    wrap(observer.prototype, "observe", (native, self, args) => {
      const work = begin({ delay: 0, cause: running });
      requestAnimationFrame(() => setTimeout(() => end(work)));
      return Reflect.apply(native, self, args);
    });
  }

  // Requests

  function request(key, cause = running) {
    const work = begin({ key, cause, delay: 0 });
    const started = now();
    const done = () => {
      if (!pending.has(work)) return;
      charge(cause ?? work, now() - started);
      end(work);
    };
    return { work, done };
  }

  const describeRequest = (url, body) => `${url} ${typeof body === "string" ? body : body ? now() : ""}`;
  const answered = new WeakMap();

  wrap(window, "fetch", (native, self, args) => {
    const [target, options] = args;
    const body = options?.body ?? (target instanceof Request && target.method !== "GET");
    const { work, done } = request(describeRequest(target?.url ?? target, body));
    const noted = (response) => (answered.set(response, work), response);
    return Reflect.apply(native, self, args).then(noted).finally(done);
  });

  // fetch() resolves at the headers, and the body may be long in coming.
  const reading = (response) => request(undefined, answered.get(response)?.cause).done;
  for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
    wrap(Response.prototype, name, (native, self, args) => Reflect.apply(native, self, args).finally(reading(self)));
  }

  const body = Object.getOwnPropertyDescriptor(Response.prototype, "body");
  const bodyOf = Function.prototype.call.bind(body.get);
  wrap(body, "get", (native, self) => {
    if (answered.has(self) && !self.bodyUsed && !self.headers.get("content-type")?.includes("event-stream")) {
      const done = reading(self);
      answered.delete(self);
      const copy = bodyOf(self.clone());
      if (copy) copy.pipeTo(new WritableStream()).then(done, done);
      else done();
    }
    return bodyOf(self);
  });
  Object.defineProperty(Response.prototype, "body", body);

  const opened = new WeakMap();
  wrap(XMLHttpRequest.prototype, "open", (native, self, args) => {
    opened.get(self)?.done?.();
    opened.set(self, { url: args[1] });
    return Reflect.apply(native, self, args);
  });
  wrap(XMLHttpRequest.prototype, "send", (native, self, args) => {
    const result = Reflect.apply(native, self, args);
    const sent = opened.get(self);
    if (sent && self.readyState !== XMLHttpRequest.DONE) {
      sent.done = request(describeRequest(sent.url, args[0])).done;
      // A load handler may have sent the object on its next request by the time that this one ends.
      self.addEventListener("loadend", () => self.readyState % 4 === 0 && sent.done());
    }
    return result;
  });

  // A channel stays open for good, but its first message often carries the content.
  for (const name of ["EventSource", "WebSocket", "Worker"]) {
    window[name] = new Proxy(window[name], {
      construct(native, args, target) {
        const channel = Reflect.construct(native, args, target);
        const { done } = request(`${name} ${args[0]}`);
        for (const event of ["message", "error"]) channel.addEventListener(event, done, { once: true });
        setTimeout(done, FIRST_MESSAGE);
        return channel;
      },
    });
  }

  // Scripts. Which ones are still loading is known only outside the page; see settle.py.

  const loaded = new Set();
  let lastScriptAt = -Infinity;
  function noteLoaded(entries) {
    for (const { name, initiatorType, responseEnd } of entries) {
      if (["img", "css", "fetch", "xmlhttprequest", "beacon"].includes(initiatorType)) continue;
      loaded.add(name.split("#")[0]);
      if (initiatorType === "script") lastScriptAt = Math.max(lastScriptAt, responseEnd);
    }
  }
  const resources = new PerformanceObserver((list) => (noteLoaded(list.getEntries()), wake()));
  resources.observe({ type: "resource" });

  // The wait

  let waiting = null;
  let growth = 0;
  let mostGrowth = 0;

  const sizeOf = (nodes) => [...nodes].reduce((size, node) => size + 1 + node.textContent?.length || 0, 0);
  const changes = new MutationObserver((records) => {
    for (const { type, target, oldValue, addedNodes, removedNodes } of records) {
      if (type === "characterData") growth += target.length - oldValue.length;
      else growth += sizeOf(addedNodes) - sizeOf(removedNodes);
    }
    const grew = growth > mostGrowth;
    mostGrowth = Math.max(growth, mostGrowth);
    if (grew) events++;
    if (lastRun) {
      lastRun.routine.rewrites = !grew;
      if (grew) lastRun.routine.spent -= lastRun.time;
    }
    lastRun = null;
  });

  function aboutToRefresh() {
    const content = document.querySelector("meta[http-equiv=refresh i]")?.content;
    const delay = parseFloat(content) * 1000;
    const since = now() - (performance.getEntriesByType("navigation")[0]?.loadEventEnd ?? 0);
    return delay <= (/[;,]\s*\S/.test(content) ? 5000 : SHORT_TIMER) && since < delay + 1000;
  }

  function busy(scripts) {
    noteLoaded(resources.takeRecords());
    if (document.readyState !== "complete" || scripts.some((url) => !loaded.has(url))) return true;
    for (const work of pending) if (holds(work)) return true;
    return aboutToRefresh();
  }

  const nextEvent = (time) =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, time);
      wake = () => (clearTimeout(timer), resolve());
    });
  // Resolves when the page has no task ready to run, such as a slice of a framework's rendering.
  const idle = () => postTask(() => {}, { priority: "background" });

  addEventListener("load", () => wake());

  let lastWait = null;
  async function settle(wait, scripts) {
    // What was a clock before a click may be the answer to it now.
    if (wait !== lastWait) (routines = new Map()), (growth = mostGrowth = 0), (lastRun = null);
    lastWait = wait;
    const token = (waiting = {});
    const giveUpOnScripts = now() + 250;
    while (document.readyState === "loading") await nextEvent(50);
    changes.observe(document, { subtree: true, childList: true, attributes: true, characterDataOldValue: true });
    while (waiting === token) {
      const before = events;
      if (busy(now() < giveUpOnScripts ? scripts : [])) await nextEvent(50);
      else if (scripts.length && now() < lastScriptAt + COMPILING) await nextEvent(COMPILING);
      else if ((await idle(), events === before && !busy([]))) break;
    }
    if (waiting === token) changes.disconnect(), (waiting = null);
    return [...loaded];
  }

  Object.defineProperty(window, Symbol.for("guida.settle"), { value: settle });
})();
