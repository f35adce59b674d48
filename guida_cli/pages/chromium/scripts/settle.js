// One frame's part in a wait. See settle.py.
const ACTIVE = "script:not([type]), script[type*=javascript i], script[type=module], meta[http-equiv=refresh i]";

const runsScripts = () => !matchMedia("(scripting: none)").matches;

function settle(wait) {
  const withSigns = (answer) => (answer.state === "quiet" && showsBusy(answer) ? { state: "busy" } : answer);
  return ask(wait)?.then(withSigns) ?? { state: unwatchedState(wait), done: 0, loaded: null };
}

// A page gets a world of its own, and with it a watcher, only when it first needs one.
function unwatchedState({ refresh }) {
  if (readyState() !== "complete") return "busy";
  const isActive = location.protocol.startsWith("http") && runsScripts() && (refresh || selectAll(document, ACTIVE).length);
  return isActive ? "unwatched" : "quiet";
}
