// Waits, when ask.js asks, until this frame or worker has nothing left to do.
const isBusy = (wait) => (isFrame && pageIsBusy(wait)) || [...pending].some(holds);

const nextEvent = () =>
  new Promise((resolve) => {
    const timer = setTimeout(resolve, now() < compiledAt ? 10 : 50);
    wake = () => {
      clearTimeout(timer);
      resolve();
    };
  });

// Resolves when the page has no task ready to run, such as a slice of a framework's rendering.
const idle = () => postTask(() => {}, "background");

let lastNumber = null;
let began = 0;

// Resolves to "quiet", or to "again" to be drawn and asked again.
async function settle(wait) {
  if (wait.number !== lastNumber) {
    // What was a clock before a click may be the answer to it now.
    routines = new Map();
    growth = 0;
    lastRun = null;
    isUndrawn = wait.drawn && (observes || now() < lastInput + AFTER_INPUT);
    began = now();
  }
  lastNumber = wait.number;
  waiting = Object.assign(wait, { began });
  wait.recheckAt = now() + 250;
  changes?.observe(document, EVERY_CHANGE);
  try {
    while (waiting === wait) {
      if (!wait.drawn && [...pending].some((work) => work.frame)) return "again";
      // A page whose connection has dropped stays loading for good, which is seen only outside.
      if (isFrame && isParsing() && now() > wait.recheckAt) return "again";
      const before = events;
      if (isBusy(wait)) {
        await nextEvent();
      } else if (isUndrawn) {
        isUndrawn = false;
        holdForFrame();
      } else {
        await idle();
        if (events === before && !isBusy(wait)) return "quiet";
      }
    }
    return "again";
  } finally {
    if (waiting === wait) {
      changes?.disconnect();
      waiting = null;
    }
  }
}

// A shorter wait, for what the page does in answer to a field's new value: the requests and the short timers that
// have begun since then. Resolves to "busy" if they take too long.
async function finishAnswering({ since, longestTimer, most }) {
  const giveUpAt = now() + most;
  const isAnswer = (work) => work.began >= since && work.generation < 4 && !work.interval && work.delay <= longestTimer;
  for (let quiet = 0; quiet < 2 && now() < giveUpAt; ) {
    quiet = [...pending].some(isAnswer) ? 0 : quiet + 1;
    await (quiet ? postTask(() => {}, "user-visible") : nextEvent());
  }
  return [...pending].some(isAnswer) ? "busy" : "quiet";
}

performance.addEventListener("guida-wait", async (question) => {
  question.preventDefault();
  const wait = parse(question.detail);
  const state = await ("since" in wait ? finishAnswering(wait) : settle(wait));
  const listens = channels.size > 0;
  const answer = { state, done: events, workers, listens, mayGetMore: listens || pending.size > 0, loaded: [...loaded].join("\n") };
  performance.dispatchEvent(new CustomEvent(`guida-${wait.id}`, { detail: stringify(Object.setPrototypeOf(answer, null)) }));
});
