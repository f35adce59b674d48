// The browser's own slow calls. Few pages make them, so each family is wrapped only when a page first reaches for it.
function onFirstUse(owner, name, install) {
  const property = owner && Object.getOwnPropertyDescriptor(owner, name);
  if (!property?.get) return;
  let isInstalled = false;
  wrap(property, "get", (native, self) => {
    const value = apply(native, self, []);
    if (!isInstalled) install();
    isInstalled = true;
    return value;
  });
  Object.defineProperty(owner, name, property);
}

function watchPromises(owner, names = Object.getOwnPropertyNames(owner).filter((name) => name !== "constructor")) {
  for (const name of names) wrap(owner, name, (native, self, args) => apply(native, self, args).finally(request(null)));
}

function watchUntil(owner, name, endings) {
  wrap(owner, name, (native, self, args) => {
    const made = apply(native, self, args);
    const done = request(null);
    for (const type of endings) made.addEventListener(type, done);
    return made;
  });
}

const globals = isFrame ? globalThis : WorkerGlobalScope.prototype;
watchPromises(WebAssembly, ["compile", "compileStreaming", "instantiate", "instantiateStreaming"]);
onFirstUse(globals, "caches", () => [CacheStorage, Cache].forEach((kind) => watchPromises(kind.prototype)));
onFirstUse(globals, "crypto", () => {
  if (globalThis.SubtleCrypto) watchPromises(SubtleCrypto.prototype, ["decrypt", "deriveBits", "deriveKey", "digest", "importKey"]);
});
onFirstUse(globals, "indexedDB", () => {
  watchUntil(IDBFactory.prototype, "open", ["success", "error", "blocked"]);
  watchUntil(IDBDatabase.prototype, "transaction", ["complete", "abort"]);
});
onFirstUse(globals, "scheduler", () => {
  wrap(Scheduler.prototype, "postTask", (native, self, args) => {
    if (args[1]?.delay <= SHORT_TIMER) holdFor(args[1].delay + 1);
    return apply(native, self, args);
  });
});
