// What guida's scripts need and Lightpanda lacks, and what the page does that requests.py must hear of.
for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(HTMLDocument.prototype))) {
  if (name === "scripts" || name === "images") Object.defineProperty(Document.prototype, name, property);
}
Document.prototype.getAnimations ??= () => [];
Element.prototype.getAnimations ??= () => [];

// Looking at every element for a shadow root is slow here. The page's world knows whether a script may have made one.
if (!IS_THE_PAGES_WORLD && !DECLARES_SHADOWS) {
  globalThis.hasMadeNoShadows = () => !performance.dispatchEvent(new Event("guida-shadows", { cancelable: true }));
}

if (IS_THE_PAGES_WORLD) {
  let mayHaveShadows = false;
  const apply = (...call) => ((mayHaveShadows = true), Reflect.apply(...call));
  for (const owner of [Element.prototype, Document.prototype, HTMLDocument.prototype, Document]) {
    for (const name of ["attachShadow", "setHTMLUnsafe", "parseHTMLUnsafe", "write", "writeln"]) {
      if (Object.hasOwn(owner, name)) owner[name] = new Proxy(owner[name], { apply });
    }
  }
  performance.addEventListener("guida-shadows", (question) => mayHaveShadows || question.preventDefault());

  const send = fetch.bind(globalThis);
  const tell = (what, text = "") => void send(`${location.origin}${SIGNAL}${what}?${encodeURIComponent(text)}`).catch(() => {});

  const owner = [HTMLDocument, Document].map((kind) => kind.prototype).find((one) => Object.hasOwn(one, "cookie"));
  const cookie = Object.getOwnPropertyDescriptor(owner, "cookie");
  Object.defineProperty(owner, "cookie", {
    ...cookie,
    set(text) {
      cookie.set.call(this, text);
      tell("cookie", text);
    },
  });

  // Neither would pass through guida's client. These stay silent for good.
  for (const [name, what] of [["WebSocket", "socket"], ["Worker", "worker"], ["SharedWorker", "worker"]]) {
    globalThis[name] = class extends EventTarget {
      readyState = 0;
      port = this;
      constructor(url) {
        super();
        this.url = String(url);
        tell(what);
      }
      send() {}
      postMessage() {}
      start() {}
      close() {}
      terminate() {}
    };
  }
}
