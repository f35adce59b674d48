// Requests hold a wait until their bodies have been read.
const { WeakSet, WritableStream, Response, XMLHttpRequest, WebAssembly } = globalThis;
const decoder = new TextDecoder();

function request(key, cause = running) {
  const work = begin({ key, cause, delay: 0 });
  const started = now();
  return () => {
    if (waiting && pending.has(work) && key) {
      const time = now() - started;
      charge(work, time);
      if (cause) charge(cause.work, time);
      lastRun.routine.polls = true;
    }
    end(work);
  };
}

const keyOf = (url, body, headers) => `${url} ${stringify(headers)} ${typeof body === "string" ? body : body ? now() : ""}`;
const askForInterception = () => performance.dispatchEvent(new CustomEvent("guida-xhr"));
const causes = new WeakMap();
const posts = new WeakSet();
const isStream = (response) => response.headers.get("content-type")?.includes("event-stream");

wrap(globalThis, "fetch", (native, self, args) => {
  const [target, options] = args;
  const cause = running;
  const done = request(keyOf(target?.url ?? target, options?.body ?? target?.method === "POST", options?.headers));
  const sent = sentNow(options?.method ?? target?.method);
  const noted = (response) => {
    causes.set(response, cause);
    if (sent) posts.add(response);
    if (sent && !isStream(response)) expectOnStream(sent, response.status);
    return response;
  };
  // This has the cache ask the server first, and needs no CORS preflight.
  const isGet = /^get$/i.test(options?.method ?? target?.method ?? "get");
  const takesAnyCopy = isGet && ["default", "force-cache"].includes(options?.cache ?? target?.cache ?? "default");
  // What was preloaded has not come this way.
  if (isFrame && own("querySelector").call(document, "link[as=fetch]")) askForInterception();
  const withMode = { get: (_, name) => (name === "cache" ? "no-cache" : options?.[name]) };
  const checked = takesAnyCopy ? [target, new Proxy({}, withMode)] : args;
  return apply(native, self, checked).then(noted).finally(done);
});

// fetch() resolves at the headers, and the body may be long in coming.
const reading = (response) => request(null, causes.get(response));
for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
  wrap(Response.prototype, name, (native, self, args) => apply(native, self, args).finally(reading(self)));
}

const body = Object.getOwnPropertyDescriptor(Response.prototype, "body");
wrap(body, "get", (native, self) => {
  if (causes.has(self) && !self.bodyUsed) {
    // An event stream that answers a POST comes to an end. Any other may stay open for good.
    const channel = isStream(self) && !posts.has(self) ? openStream() : null;
    const done = channel ? () => close(channel) : reading(self);
    causes.delete(self);
    const copy = apply(native, self.clone(), []);
    const write = (bytes) => channel && hear(channel, decoder.decode(bytes));
    Promise.resolve(copy?.pipeTo(new WritableStream({ write }))).then(done, done);
  }
  return apply(native, self, []);
});
Object.defineProperty(Response.prototype, "body", body);

const opened = new WeakMap();
wrap(XMLHttpRequest.prototype, "open", (native, self, args) => {
  opened.get(self)?.done?.();
  opened.set(self, { method: args[0], url: args[1] });
  return apply(native, self, args);
});
wrap(XMLHttpRequest.prototype, "send", (native, self, args) => {
  askForInterception();
  const result = apply(native, self, args);
  const sent = opened.get(self);
  const over = () => self.readyState === self.DONE || self.readyState === self.UNSENT;
  if (sent && !over()) {
    sent.done = request(keyOf(sent.url, args[0]));
    const posted = sentNow(sent.method);
    if (posted) self.addEventListener("load", () => expectOnStream(posted, self.status), { once: true });
    // A load handler may have sent the object on its next request by the time that this one ends.
    self.addEventListener("loadend", () => over() && sent.done());
  }
  return result;
});
