// What a script may use while it shares a process: the language, `g`, `setTimeout`, its own modules and a few helpers.
// Anything else could reach the world, pass state to a neighbour, or wake the script unseen. At its first use the run
// leaves, and guida continues it in a process of its own. This guards against accidents, and is no sandbox.
"use strict";

const process = require("node:process");
const vm = require("node:vm");

const HELPERS = "Buffer DOMException TextDecoder TextEncoder URL URLSearchParams atob btoa performance queueMicrotask structuredClone";
const MAY_WAKE_UNSEEN = ["FinalizationRegistry", "WebAssembly"];
// Node's own modules, each with the names that may be used, or with null for all.
const MODULES = new Map([
  ["crypto", ["createHash", "createHmac", "hash", "randomUUID", "timingSafeEqual"]],
  ["path", null],
  ["querystring", null],
  ["url", null],
]);

// `leave` ends the current run's stay, and throws. `own` are the globals that the runner provides.
// `loadOwn(from, id)` gives a module of the workspace, or null. Returns the scope for the script and those modules.
function fence(leave, own, loadOwn) {
  // A view of an object that cannot be changed, and that has only the given names, or with null all.
  const view = (object, names) =>
    new Proxy(object, {
      get: (_, name) => (!names || typeof name === "symbol" || names.includes(name) ? object[name] : leave()),
      set: leave,
      defineProperty: leave,
      deleteProperty: leave,
    });
  const builtIn = (name) => view(require(`node:${name}`), MODULES.get(name));

  const language = vm.runInNewContext("Object.getOwnPropertyNames(globalThis)").filter((name) => !MAY_WAKE_UNSEEN.includes(name));
  const allowed = Object.fromEntries([...language, ...HELPERS.split(" ")].map((name) => [name, globalThis[name]]));
  const { arch, cwd, hrtime, memoryUsage, pid, platform, uptime, version, versions } = process;
  const facts = { arch, cwd, hrtime, memoryUsage, pid, platform, uptime, version, versions, env: view(process.env, null) };
  allowed.process = view(facts, Object.keys(facts));
  allowed.crypto = view({ randomUUID: () => builtIn("crypto").randomUUID() }, ["randomUUID"]);
  Object.assign(allowed, own);
  Atomics.wait = Atomics.waitAsync = leave;

  const { defineProperty, hasOwn } = Object;
  const globals = view(globalThis, null);
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (["undefined", "NaN", "Infinity", "globalThis"].includes(name)) continue;
    const value = allowed[name];
    // To redefine one of Node's lazy globals in place would load it.
    delete globalThis[name];
    defineProperty(globalThis, name, { get: hasOwn(allowed, name) ? () => value : leave, set: leave });
  }
  // Only names that are not globals yet get as far as the prototype: these are undeclared variables.
  Object.setPrototypeOf(globalThis, new Proxy(Object.getPrototypeOf(globalThis), { set: leave }));

  function load(from, id) {
    const name = String(id).replace(/^node:/, "");
    return MODULES.has(name) ? builtIn(name) : (loadOwn(from, String(id)) ?? leave()).exports;
  }
  return { requireIn: (file) => view((id) => load(file, id), ["main"]), globals, importModule: leave };
}

module.exports = { fence };
