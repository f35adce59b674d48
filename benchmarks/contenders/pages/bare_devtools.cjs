// The limit for the `pages` benchmark: four kept tabs over a bare DevTools pipe, with no queue, store or checks.
const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");

const job = JSON.parse(readFileSync(process.argv[2]));
const flags = [...job.flags, "--headless", "--remote-debugging-pipe", "--user-data-dir=profile"];
const browser = spawn(job.browser, flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
const awaited = new Map();
let sent = 0;
let unread = "";

browser.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const { id, method, sessionId, result } of messages.map((message) => JSON.parse(message))) {
    const key = id ?? `${sessionId} ${method}`;
    awaited.get(key)?.(result);
    awaited.delete(key);
  }
});

const next = (key) => new Promise((resolve) => awaited.set(key, resolve));

function send(method, params, sessionId) {
  browser.stdio[3].write(`${JSON.stringify({ id: ++sent, method, params, sessionId })}\0`);
  return next(sent);
}

const TITLE = `new Promise((done) => {
  const look = () => document.querySelector("h1") && done(document.querySelector("h1").textContent);
  new MutationObserver(look).observe(document, { subtree: true, childList: true });
  look();
})`;

async function work(urls, browserContextId) {
  const { targetId } = await send("Target.createTarget", { url: "about:blank", browserContextId });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  // Like guida's, the tab is not drawn.
  const { windowId } = await send("Browser.getWindowForTarget", { targetId });
  await send("Browser.setWindowBounds", { windowId, bounds: { windowState: "minimized" } });
  await send("Page.enable", {}, sessionId);
  for (const url of urls) {
    // With images on, a page counts once they are in, as it does for guida.
    const loaded = next(`${sessionId} Page.loadEventFired`);
    await Promise.all([send("Page.navigate", { url }, sessionId), loaded]);
    const { result } = await send("Runtime.evaluate", { expression: TITLE, awaitPromise: true }, sessionId);
    if (job.images && job.rendering === "fetch") {
      const expression = "Promise.all([...document.images].map((i) => i.complete || new Promise((r) => (i.onload = r))))";
      await send("Runtime.evaluate", { expression, awaitPromise: true }, sessionId);
    }
    console.log(JSON.stringify({ url, title: result.value }));
  }
}

async function main() {
  const { browserContextId } = await send("Target.createBrowserContext");
  const urls = job.urls.values();
  await Promise.all(Array.from({ length: job.tabs }, () => work(urls, browserContextId)));
  send("Browser.close");
}

main();
