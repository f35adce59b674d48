// Sockets and event streams stay open for good. What holds a wait is a message that has had no answer.
const FIRST_MESSAGE = 500;
const AFTER_POST = 150;
const FURTHER_REPLY = 3500; // For a reply that may or may not be due.
const NEXT_PIECE = 300;
// A stream's comment, or such a word at the start, as a value of JSON or as its only key.
const BEAT = "(ping|pong|tick|ack|heart_?beat|keep[-_]?alive)";
const HEARTBEAT = new RegExp(
  `^\\s*$|^\\s*:|^(event:|data:)?\\s*${BEAT}\\b|"(\\w+[:._])?${BEAT}"(?!\\s*:)|^\\{"${BEAT}"\\s*:[^,]*$`, "i");

const channels = new Set();
let lastPost = -Infinity;

const holdFor = (time) => holdUntil((done) => setTimeout(done, time));
const shapeOf = (data) => (typeof data === "string" && data.length < 200 ? data.replace(/\d+/g, "0") : null);
function isHeartbeat({ isEngineIo }, data) {
  if (typeof data !== "string") return data?.byteLength < 3;
  return data.length < 200 && (HEARTBEAT.test(data) || (isEngineIo && /^\d(probe)?$/.test(data)));
}

function open(isStream) {
  const channel = { isStream, unanswered: 0, unasked: new Map(), holds: [holdFor(FIRST_MESSAGE)] };
  channels.add(channel);
  return channel;
}

function release(channel) {
  while (channel.holds.length) end(channel.holds.pop());
}

function close(channel) {
  channels.delete(channel);
  end(channel.job);
  release(channel);
}

// A message that is `certain` of an answer holds the wait until it has one.
function expect(channel, byInput, certain) {
  release(channel);
  if (now() > channel.askedAt + FURTHER_REPLY) channel.unanswered = 0;
  Object.assign(channel, { askedAt: now(), byInput, unanswered: channel.unanswered + 1, isTalking: true });
  channel.holds.push(certain ? begin({ delay: 0 }) : holdFor(FURTHER_REPLY));
}

function hear(channel, data) {
  const shape = shapeOf(data);
  const times = channel.unasked.get(shape) ?? 0;
  const isAnswer = channel.unanswered > 0 || (channel.isTalking && now() < channel.heardAt + NEXT_PIECE);
  if (!channel.isTalking && channel.askedAt === undefined) release(channel);
  if (isHeartbeat(channel, data) || times >= 3) return;
  if (!isAnswer) {
    channel.isTalking = false;
    if (shape && channel.unasked.size < 100) channel.unasked.set(shape, times + 1);
    return;
  }
  release(channel);
  channel.heardAt = now();
  channel.unanswered = Math.max(channel.unanswered - 1, 0);
  const left = channel.askedAt + FURTHER_REPLY - now();
  if (channel.unanswered) channel.holds.push(holdFor(left));
  // An answer may come in pieces. Late ones count only while they add to the page, which a ticker's do not.
  if (left > 0 || now() < grewAt + 2 * NEXT_PIECE) channel.holds.push(holdFor(NEXT_PIECE));
  // A reply to a click that changes nothing may be only a receipt.
  if (channel.byInput) channel.holds.push(holdUntil((done) => onNextChange(done, left, () => (channel.byInput = false))));
}

// A stream carries nothing to the server, so a question for it goes by another request.
const sentNow = (method) => !ticking && /^(post|put|patch|delete)$/i.test(method) && { byInput: now() < lastInput + AFTER_INPUT };

function expectOnStream({ byInput }, status) {
  lastPost = now();
  if (!(status === 202 || (byInput && status < 300))) return;
  const streams = [...channels].filter((channel) => channel.isStream);
  for (const channel of streams) expect(channel, byInput, status === 202 && streams.length === 1);
}

function openStream() {
  const channel = open(true);
  const [byInput, followsPost] = [now() < lastInput + AFTER_INPUT, now() < lastPost + AFTER_POST];
  if (byInput || followsPost) {
    for (const other of channels) if (other.isStream && now() < other.askedAt + AFTER_INPUT) release(other);
    expect(channel, byInput, byInput && followsPost);
  }
  // It is likely to be the stream of a job that the POST has begun, which reports and then ends.
  if (followsPost) channel.job = holdFor(FURTHER_REPLY);
  return channel;
}

const channelOf = new WeakMap();

function watchNew(name, onNew) {
  if (!globalThis[name]) return;
  const watched = new Proxy(globalThis[name], {
    construct(native, args, target) {
      const made = construct(native, args, target);
      onNew(made);
      return made;
    },
  });
  globalThis[name] = watched;
}

watchNew("WebSocket", (socket) => {
  const connected = request(`socket ${socket.url}`);
  socket.addEventListener("open", () => {
    channelOf.set(socket, Object.assign(open(false), { isEngineIo: socket.url.includes("EIO=") }));
    connected();
  });
  socket.addEventListener("message", ({ data }) => hear(channelOf.get(socket), data));
  socket.addEventListener("close", () => (channelOf.has(socket) ? close(channelOf.get(socket)) : connected()));
});
wrap(globalThis.WebSocket?.prototype, "send", (native, self, args) => {
  const channel = channelOf.get(self);
  if (channels.has(channel) && !ticking && !isHeartbeat(channel, args[0])) expect(channel, now() < lastInput + AFTER_INPUT, true);
  return mayAct(self, channel, args[0]) ? holdBack(self, native, args[0]) : apply(native, self, args);
});

// Once the script has acted on the page, each message waits until guida has noted it. See sockets.py.
const heldBack = [];
const SHOWN = 2000;
function mayAct(socket, channel, data) {
  if (!globalThis.__guidaAsks || socket.readyState !== socket.OPEN) return false;
  // Just after a key or a click, a word such as "tick" in a longer message may be what was typed.
  const isAfterInput = !ticking && now() < lastInput + AFTER_INPUT;
  return !isHeartbeat(channel ?? {}, data) || (isAfterInput && data.length > 24);
}

function holdBack(socket, native, data) {
  // The page may use its buffer again.
  const bytes = ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : data;
  const kept = bytes instanceof Uint8Array || bytes instanceof ArrayBuffer ? bytes.slice(0) : data;
  heldBack.push({ socket, send: () => apply(native, socket, [kept]) });
  globalThis.__guidaAsks(`${socket.url} ${typeof data === "string" ? data.slice(0, SHOWN) : ""}`);
  if (isLeaving) sendAll();
}

// No answer of guida's reaches a page that is navigating. Its messages would be lost, so they go, and are still noted.
let isLeaving = false;
function sendAll() {
  for (const one of heldBack) {
    one.send?.();
    one.send = null;
  }
}
globalThis.navigation?.addEventListener("navigate", ({ destination }) => {
  isLeaving = !destination.sameDocument && !globalThis.__guidaIsDry;
  if (isLeaving) sendAll();
});

wrap(globalThis.WebSocket?.prototype, "close", (native, self, args) => {
  const last = heldBack.findLast((one) => one.socket === self);
  return last ? void (last.close = () => apply(native, self, args)) : apply(native, self, args);
});
Object.defineProperty(globalThis, "__guidaRelease", {
  value(mayLeave) {
    const { send, close } = heldBack.shift();
    isLeaving = false;
    if (mayLeave) send?.();
    close?.();
  },
});

watchNew("EventSource", (source) => {
  const channel = openStream();
  const heard = new Set();
  const listen = (type) => {
    if (heard.has(type) || type === "open" || type === "error") return;
    heard.add(type);
    apply(addListener, source, [type, ({ data }) => hear(channel, type === "message" ? data : `${type} ${data}`)]);
  };
  const addListener = source.addEventListener;
  channelOf.set(source, channel);
  listen("message");
  source.addEventListener("error", () => (source.readyState === source.CLOSED ? close(channel) : release(channel)));
  // Named events reach only those who listen for the name.
  const value = new Proxy(addListener, { apply: (native, self, args) => (listen(args[0]), apply(native, self, args)) });
  Object.defineProperty(source, "addEventListener", { value, configurable: true, writable: true });
});
wrap(globalThis.EventSource?.prototype, "close", (native, self, args) => {
  if (channelOf.has(self)) close(channelOf.get(self));
  return apply(native, self, args);
});

// A worker is asked like a frame. settle.py waits until as many have started as pages have made.
let workers = 0;
const unborn = new WeakSet();
const forget = (worker) => unborn.delete(worker) && workers--;
watchNew("Worker", (worker) => {
  workers++;
  unborn.add(worker);
  worker.addEventListener("error", () => forget(worker));
});
wrap(globalThis.Worker?.prototype, "terminate", (native, self, args) => (forget(self), apply(native, self, args)));

// A shared worker is no page's own, so only its messages are seen.
watchNew("SharedWorker", ({ port }) => {
  const channel = open(false);
  expect(channel, false, false);
  port.addEventListener("message", ({ data }) => hear(channel, data));
  wrap(port, "postMessage", (native, self, args) => {
    channel.unanswered = 0;
    if (!ticking) expect(channel, false, false);
    return apply(native, self, args);
  });
});
