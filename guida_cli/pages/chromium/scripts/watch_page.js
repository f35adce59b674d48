// What only a frame has: changes to its document, observers, and resources that are loading.
const { Document, MutationObserver } = globalThis;
const { get: getProperty } = Reflect;
const SHORT_REDIRECT = 5000;
const LATE_STYLESHEET = 8000;
const DISABLED = ":disabled, [aria-disabled=true]";
const EVERY_CHANGE = { subtree: true, childList: true, attributes: true, characterDataOldValue: true };

// An image or a form may hide the document's properties by its name.
const own = (name) => getProperty(Document.prototype, name, document);

let looseImages = []; // Those that are in no document.
let animates = null; // What scripts have started, which may be in a shadow root.
let pressed = null;
let isWritten = false;
let isScrolling = false;
let observes = false;
let isUndrawn = false; // Whether the page has changed since its observers last had a frame to see it in.
let grewAt = -Infinity;

function holdForFrame(cause) {
  const start = (done) => {
    requestAnimationFrame(() => setTimeout(done));
    // An iframe that is out of sight gets no frames.
    if (globalThis !== top) setTimeout(done, 100);
  };
  holdUntil(start, { frame: true, cause });
}

function onNextChange(done, time, onChange) {
  if (!isFrame) return done();
  const observer = new MutationObserver(() => (onChange(), stop()));
  const stop = () => (observer.disconnect(), done());
  observer.observe(document, EVERY_CHANGE);
  setTimeout(stop, time);
}

// Which resources are still loading is known only outside the page; see settle.py.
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
const hasTag = (url) => [...own("scripts")].some((script) => script.src === url);
const resources = new PerformanceObserver((list) => noteLoaded(list.getEntries()));

let growth = 0; // Against the most that the page has held.
const sizeOf = (nodes) => [...nodes].reduce((size, node) => size + 1 + (node.textContent?.length ?? 0), 0);
const isOfAttribute = ({ type }) => type === "attributes";
const changes = isFrame ? new MutationObserver((records) => {
  for (const { type, target, oldValue, addedNodes, removedNodes } of records) {
    growth += type === "characterData" ? target.length - oldValue.length : 0;
    growth += sizeOf(addedNodes) - sizeOf(removedNodes);
  }
  if (growth > 0) {
    events++;
    grewAt = now();
    isUndrawn = observes;
  }
  if (lastRun) lastRun.routine.effect = growth > 0 ? "grows" : records.every(isOfAttribute) ? "rewrites" : "retypes";
  if (lastRun && growth > 0) lastRun.routine.spent -= lastRun.time;
  growth = Math.min(growth, 0);
  lastRun = null;
}) : null;

function aboutToRefresh(header) {
  const refresh = header ?? own("querySelector").call(document, "meta[http-equiv=refresh i]")?.content;
  const delay = parseFloat(refresh) * 1000;
  const redirects = /[;,]\s*\S/.test(refresh);
  return delay <= (redirects ? SHORT_REDIRECT : 0) && now() < loadedAt + delay + 1000;
}

const isLoading = (image) => !image.complete && image.loading !== "lazy";

const stylesheets = () => [...own("querySelectorAll").call(document, "link[rel=stylesheet][href]")];
const failed = new WeakSet();
const isOnItsWay = (link) => !link.sheet && !link.disabled && !failed.has(link) && !loaded.has(link.href);
const endsSoon = ({ playState, effect }) => playState === "running" && effect?.getComputedTiming().endTime <= SHORT_TIMER;
const isAnimating = () => animates?.some(endsSoon) || own("getAnimations").call(document).some(endsSoon);

// A document that a script has opened stays loading until it is closed, which may be never.
const isParsing = (until) => !isWritten && (until ? own("readyState") !== until : own("readyState") === "loading");

function pageIsBusy(wait) {
  noteLoaded(resources.takeRecords());
  if (isParsing("complete") || now() < compiledAt) return true;
  if (now() < wait.recheckAt && wait.loading.some((url) => !loaded.has(url))) return true;
  looseImages = looseImages.filter(isLoading);
  if (wait.images && (looseImages.length || [...own("images")].some(isLoading))) return true;
  if (!wait.unstyled && now() < wait.began + LATE_STYLESHEET && loadedAt < Infinity && stylesheets().some(isOnItsWay)) return true;
  if (now() < wait.began + SHORT_TIMER && (isScrolling || ((wait.drawn || animates) && isAnimating()))) return true;
  // A server may disable a button until its work is done, or for good.
  if (channels.size && now() < lastInput + FURTHER_REPLY && pressed?.isConnected && pressed.matches(DISABLED)) return true;
  return aboutToRefresh(wait.refresh);
}

let loadedAt = Infinity;
if (isFrame) {
  resources.observe({ type: "resource" });
  addEventListener("load", () => {
    loadedAt = now();
    wake();
  });
  for (const type of ["pointerdown", "click", "keydown", "input", "change"]) {
    addEventListener(type, noteInput, true);
  }
  for (const type of ["focusin", "focusout"]) addEventListener(type, () => (generation = 0), true);
  addEventListener("click", (event) => (pressed = event.composedPath().find((one) => one.localName === "button")), true);
  addEventListener("error", ({ target }) => failed.add(target), true);
  addEventListener("scroll", () => (isScrolling = true), true);
  addEventListener("scrollend", () => (isScrolling = false), true);
  watchNew("Image", (image) => looseImages.push(image) > 1000 && (looseImages = looseImages.filter(isLoading)));
  wrap(Element.prototype, "animate", (native, self, args) => {
    const animation = apply(native, self, args);
    animates = [...(animates ?? []).filter(endsSoon), animation];
    return animation;
  });
  for (const name of ["open", "write", "writeln"]) {
    wrap(Document.prototype, name, (native, self, args) => {
      isWritten ||= self === document && own("readyState") !== "loading";
      return apply(native, self, args);
    });
  }
  // Observers report after the next frame, and lazy content waits for them.
  for (const observer of [IntersectionObserver, ResizeObserver]) {
    wrap(observer.prototype, "observe", (native, self, args) => {
      observes = true;
      holdForFrame(running);
      return apply(native, self, args);
    });
  }
  // A worker's tab has so little history that Chromium would let a page close it, even after its item.
  if (globalThis === top && !opener) wrap(globalThis, "close", () => {});
}
