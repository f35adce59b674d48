// Asks watch_wait.js, which runs in the page's own world, to wait. Only events pass between worlds.
// They go to `performance`, whose listeners outlast a document.open(). Returns null if scripts are off.
function ask(wait) {
  const id = String(Math.random());
  const question = new CustomEvent("guida-wait", { detail: JSON.stringify({ ...wait, id }), cancelable: true });
  let listener;
  const answer = new Promise((resolve) => {
    listener = ({ detail }) => resolve(JSON.parse(detail));
  });
  performance.addEventListener(`guida-${id}`, listener, { once: true });
  return performance.dispatchEvent(question) ? null : answer;
}
