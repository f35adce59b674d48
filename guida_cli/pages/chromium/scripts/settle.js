// One frame's part in a wait. See settle.py.
const isWatched = () => !performance.dispatchEvent(new CustomEvent("guida-wait", { cancelable: true }));

function settle(wait) {
  const withSigns = (answer) => (answer.state === "quiet" && showsBusy(answer) ? { state: "busy" } : answer);
  return ask(wait)?.then(withSigns) ?? { state: isInert() ? "quiet" : "busy", done: 0, loaded: null };
}

// Of a page that runs scripts unwatched, nothing can be told.
const isInert = () =>
  readyState() === "complete" && (!location.protocol.startsWith("http") || matchMedia("(scripting: none)").matches);
