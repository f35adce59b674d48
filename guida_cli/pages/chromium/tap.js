// Sits on the pipe between Playwright and Chromium, so that pages cost less while scripts only open and read them.
//
// - guida's own DevTools sessions go straight to Python, past Playwright's bookkeeping. See devtools.py.
// - Playwright's tracking of requests stays off until a script acts on a page, or takes the Playwright page.
// - With a curtain, Playwright does not hold pages in the foreground. See curtain.py.
//
// Playwright has no options for the last two. Should it word its commands otherwise one day, that costs only time.
const children = require("node:child_process");
const { PassThrough } = require("node:stream");

const END = "\0";
const FOCUS = (on) => `"method":"Emulation.setFocusEmulationEnabled","params":{"enabled":${on}}`;
const OF_INTEREST = /^\{"id":\d+,"method":"(guida\.|Network\.|Fetch\.enable)/;
const CAN_WAIT = /"method":"(loadstate|navigated)"/;
// Without tracking, Playwright would wait for good on a navigation that comes to nothing.
const NAVIGATION_WANTED = "Page.frameRequestedNavigation";
const IGNORED_ID = -9999; // Playwright's own, for a command whose answer it does not await.

let asleep = true;

const framed = (texts) => texts.join(END) + END;

// Calls `handle` with the messages that each chunk completes.
function onMessages(stream, handle) {
  let unread = "";
  stream.setEncoding("utf8").on("data", (chunk) => {
    const texts = chunk.split(END);
    texts[0] = unread + texts[0];
    unread = texts.pop();
    handle(texts);
  });
}

function tap(browser, line, curtain) {
  const [, , , commands, news] = browser.stdio;
  const toChromium = commands.write.bind(commands);
  const toPlaywright = (browser.stdio[4] = new PassThrough());
  const diverted = new Set();
  const wantedEvents = new Set();
  const untracked = new Set();

  function track(sessionId) {
    if (!untracked.delete(sessionId)) return;
    toChromium(framed([JSON.stringify({ id: IGNORED_ID, method: "Network.enable", sessionId })]));
  }

  // Returns whether the command needs no answer from Chromium.
  function intercept({ method, sessionId }) {
    if (method === "guida.divert") return diverted.add(sessionId);
    if (method === "Network.enable") return asleep && untracked.add(sessionId);
    if (method !== "guida.wake") return track(sessionId);
    asleep = false;
    untracked.forEach(track);
    return true;
  }

  commands.write = (text) => {
    if (text === END) return true;
    const command = OF_INTEREST.test(text) && JSON.parse(text);
    if (command && intercept(command)) {
      const { id, sessionId } = command;
      return toPlaywright.write(framed([JSON.stringify({ id, result: { sessionId }, sessionId })]));
    }
    return toChromium((curtain ? text.replace(FOCUS(true), FOCUS(false)) : text) + END);
  };

  // Python sends commands, and the bare names of the events that it wants.
  onMessages(line, (texts) => {
    for (const text of texts) if (text[0] !== "{") wantedEvents.add(text);
    const own = texts.filter((text) => text[0] === "{");
    if (own.length) toChromium(framed(own));
  });

  onMessages(news, (texts) => {
    const [ours, theirs] = [[], []];
    for (const text of texts) {
      const event = /^\{"method":"([\w.]+)"/.exec(text)?.[1];
      const session = /"sessionId":"(\w+)"\}$/.exec(text.slice(-80))?.[1];
      if (diverted.has(session)) {
        if (!event || wantedEvents.has(event)) ours.push(text);
      } else if (!(untracked.has(session) && event === NAVIGATION_WANTED)) theirs.push(text);
    }
    if (ours.length) line.write(framed(ours));
    if (theirs.length) toPlaywright.write(framed(theirs));
  });
  news.on("error", () => {}).on("close", () => toPlaywright.end());
}

// While it is asleep, nothing in Python waits for Playwright's news of a navigation.
function gatherNews() {
  const write = process.stdout.write.bind(process.stdout);
  let held = [];
  const flush = () => {
    if (held.length) write(Buffer.concat(held));
    held = [];
  };
  setInterval(flush, 250).unref();
  process.stdout.write = (bytes) => {
    held.push(Buffer.from(bytes));
    const isLength = bytes.length === 4;
    if (!(isLength || (asleep && CAN_WAIT.test(bytes.toString("latin1", 0, 80))))) flush();
    return true;
  };
}

module.exports = (line, curtain) => {
  const spawn = children.spawn;
  children.spawn = (...settings) => {
    const child = spawn(...settings);
    if (child.stdio?.[4]) {
      children.spawn = spawn;
      tap(child, line, curtain);
      gatherNews();
    }
    return child;
  };
};
