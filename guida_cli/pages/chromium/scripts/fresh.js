// Runs in guida's world before a document's own scripts. It keeps pages fresh while nothing is intercepted.
const [entry] = performance.getEntriesByType("navigation");
const isStale = entry?.type === "navigate" && entry.deliveryType === "cache" && entry.transferSize === 0;
if (isStale) {
  stop();
  location.reload();
}

// An XMLHttpRequest has no cache mode, so guida has to hear of the first.
const sentXhr = new Promise((done) => performance.addEventListener("guida-xhr", () => done(true), { once: true }));
const untilXhr = () => sentXhr;
