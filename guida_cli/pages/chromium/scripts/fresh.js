// Runs in guida's world before a document's own scripts. It keeps pages fresh while nothing is intercepted.
// A frame's first page takes over the blank one's window, and would keep its entry if that had been asked for.
const navigationEntry = () => (location.protocol === "about:" ? null : performance.getEntriesByType("navigation")[0]);

function isStale() {
  const entry = location.protocol.startsWith("http") ? navigationEntry() : null;
  const hasCome = Boolean(entry?.name.startsWith("http")); // And was not written by a script.
  return hasCome && entry.type === "navigate" && entry.deliveryType === "cache" && entry.transferSize === 0;
}

if (isStale()) {
  stop();
  location.reload();
}

// An XMLHttpRequest has no cache mode, so guida has to hear of the first.
const sentXhr = new Promise((done) => performance.addEventListener("guida-xhr", () => done(true), { once: true }));
const untilXhr = () => sentXhr;
