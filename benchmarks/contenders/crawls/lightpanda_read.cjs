// Lightpanda over bare DevTools: a connection to each tab, its own HTTP cache, and no queue, store or checks.
const { spawn } = require("node:child_process");
const { readFileSync, writeFileSync } = require("node:fs");

const job = JSON.parse(readFileSync(process.argv[2]));
const options = ["--port", job.port, "--http-cache-dir", "cache", "--log-level", "fatal"];
const browser = spawn(job.lightpanda, ["serve", ...options, "--block-cidrs", "0.0.0.0/0", "--block-cidrs", "-127.0.0.1/32"]);
const lines = [];

// It is told how each page shows that it is ready, which guida has to find out.
const READ = `new Promise((done) => {
  const look = () => (document.querySelector("[data-fetched]:empty") ? setTimeout(look, 1) : done());
  look();
}).then(() => ({
  title: document.title,
  text: document.querySelector(${JSON.stringify(job.selector)})?.textContent.trim() ?? null,
  links: [...new Set([...document.querySelectorAll("a[href]")].map((link) => link.href.split("#")[0]))],
}))`;

async function connect() {
  for (;;) {
    const socket = new WebSocket(`ws://127.0.0.1:${job.port}/`);
    if (await new Promise((done) => ((socket.onopen = () => done(true)), (socket.onerror = () => done(false))))) return socket;
    await new Promise((done) => setTimeout(done, 5));
  }
}

async function work(urls) {
  const socket = await connect();
  const awaited = new Map();
  const next = (key) => new Promise((resolve) => awaited.set(key, resolve));
  let sent = 0;
  const send = (method, params, sessionId) => (socket.send(JSON.stringify({ id: ++sent, method, params, sessionId })), next(sent));
  socket.onmessage = ({ data }) => {
    const { id, method, result } = JSON.parse(data);
    awaited.get(id ?? method)?.(result);
    awaited.delete(id ?? method);
  };
  const { targetId } = await send("Target.createTarget", { url: "about:blank", ...(await send("Target.createBrowserContext")) });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  await send("Page.enable", {}, sessionId);
  for (const url of urls) {
    await Promise.all([next("Page.loadEventFired"), send("Page.navigate", { url }, sessionId)]);
    const { result } = await send("Runtime.evaluate", { expression: READ, awaitPromise: true, returnByValue: true }, sessionId);
    lines.push(JSON.stringify({ url, ...result.value }));
  }
}

const urls = job.urls.values();
Promise.all(Array.from({ length: job.workers }, () => work(urls))).then(() => {
  writeFileSync("results.jsonl", lines.join("\n"));
  browser.kill("SIGKILL");
  process.exit();
});
