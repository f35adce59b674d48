// What a script may use while it shares a process: the language, `g`, `setTimeout`, modules and a few helpers.
// Anything else could reach the world, pass state to a neighbour, or wake the script unseen. At its first use the run
// leaves, and guida continues it in a process of its own. This guards against accidents, and is no sandbox.
"use strict";

const { createRequire, isBuiltin } = require("node:module");
const process = require("node:process");
const vm = require("node:vm");

const HELPERS = "Buffer DOMException Event EventTarget TextDecoder TextEncoder URL URLSearchParams atob btoa queueMicrotask structuredClone";
// The first two can wake a script unseen. The third has a clock that observed.js does not watch.
const NOT_SHARED = ["FinalizationRegistry", "WebAssembly", "Temporal"];
// Node's own modules, each with the names that may be used, or with null for all.
const MODULES = {
  buffer: null,
  crypto: "createHash createHmac hash randomUUID timingSafeEqual",
  events: null,
  os: "EOL arch endianness homedir hostname platform tmpdir type",
  path: null,
  process: "arch cwd env nextTick pid platform version versions",
  querystring: null,
  string_decoder: null,
  url: null,
  util: "TextDecoder TextEncoder deprecate format inherits inspect isDeepStrictEqual promisify types",
};
// Scripts replace members of these, to silence the console or to fix the time.
const PATCHABLE = [console, JSON, Math, Date, Date.prototype];
// These keep labels or an indentation between calls.
const STATEFUL_CONSOLE = "count countReset group groupCollapsed groupEnd time timeEnd timeLog";
// Scripts add helpers to these, as in `String.prototype.capitalize = …`.
const EXTENSIBLE = [Array, Date, Function, Map, Number, Object, Promise, RegExp, Set, String].flatMap((kind) => [kind, kind.prototype]);
EXTENSIBLE.push(JSON, Math);

const { defineProperty, entries, hasOwn } = Object;

class Fence {
  #leave;
  #hooks;
  #builtIns = new Map();

  // The hooks:
  //   leave()          ends the current run's stay, and throws;
  //   noteInexact()    says that a replay of the current run might take another course;
  //   watchUuids()     is called before a script can make one;
  //   load(from, id)   gives a module of the workspace or a package, or null.
  constructor(hooks) {
    this.#hooks = hooks;
    this.#leave = hooks.leave;
    // Stands for a function that may not be used here. Packages look at many that they never call.
    this.standIn = new Proxy(function () {}, {
      ...Object.fromEntries(["apply", "construct", "set", "has", "ownKeys"].map((trap) => [trap, hooks.leave])),
      // With this, the code that TypeScript and Babel write for an import looks no further.
      get: (_, name) => name === "__esModule" || hooks.leave(),
    });
    this.globals = this.#view(globalThis);
    this.importModule = hooks.leave;
  }

  requireIn(file) {
    const load = (_, __, [id]) => {
      if (isBuiltin(id)) return this.#builtIn(id.replace(/^node:/, ""));
      return (this.#hooks.load(file, String(id)) ?? this.#leave()).exports;
    };
    return this.#view(createRequire(file), ["main"], { apply: load });
  }

  // Closes the globals. `own` are those that the runner provides.
  erect(own) {
    const leave = this.#leave;
    const language = vm.runInNewContext("Object.getOwnPropertyNames(globalThis)").filter((name) => !NOT_SHARED.includes(name));
    const allowed = {
      ...Object.fromEntries([...language, ...HELPERS.split(" ")].map((name) => [name, globalThis[name]])),
      ...own,
      g: this.#view(own.g),
      process: this.#builtIn("process"),
      performance: this.#view(performance, []),
      navigator: this.#view({}, [], { get: (_, name) => (name === "userAgent" ? `Node.js/${parseInt(process.versions.node)}` : leave()) }),
      crypto: this.#view({}, [], { get: (_, name) => (name === "randomUUID" ? this.#builtIn("crypto").randomUUID : leave()) }),
    };
    Atomics.wait = Atomics.waitAsync = leave;
    for (const name of STATEFUL_CONSOLE.split(" ")) console[name] = leave;
    for (const holder of PATCHABLE) this.#guard(holder);

    for (const name of Object.getOwnPropertyNames(globalThis)) {
      if (["undefined", "NaN", "Infinity", "globalThis"].includes(name)) continue;
      const isFunction = /^(?:[A-Z]|fetch$|set[A-Z]|clear[A-Z])/.test(name) && !NOT_SHARED.includes(name);
      const value = hasOwn(allowed, name) ? allowed[name] : isFunction && this.standIn;
      // To redefine one of Node's lazy globals in place would load it.
      delete globalThis[name];
      defineProperty(globalThis, name, { get: value ? () => value : leave, set: leave });
    }
    // Only names that are not globals yet get as far as the prototype: these are undeclared variables.
    Object.setPrototypeOf(globalThis, new Proxy(Object.getPrototypeOf(globalThis), { set: leave }));
  }

  // Removes what a script has added to the built-ins. Returns whether there was anything.
  sweep() {
    let found = false;
    for (const holder of EXTENSIBLE) {
      for (const name in holder) found = Reflect.deleteProperty(holder, name) || found;
    }
    return found;
  }

  // A view of an object that cannot be changed. With `names`, only those may be used.
  #view(object, names, traps) {
    const leave = this.#leave;
    const isOpen = (name) => !names || typeof name === "symbol" || names.includes(name) || !(name in object);
    const getOwnPropertyDescriptor = (_, name) => (isOpen(name) ? Reflect.getOwnPropertyDescriptor(object, name) : leave());
    const get = (_, name) => {
      if (isOpen(name)) return object[name];
      return typeof object[name] === "function" ? this.standIn : leave();
    };
    // A write comes here too when the view is only the prototype of its target, as in `class extends EventEmitter`.
    const set = (_, name, value, target) => (target === view ? leave() : Reflect.set(object, name, value, target));
    const view = new Proxy(object, { get, set, getOwnPropertyDescriptor, defineProperty: leave, deleteProperty: leave, ...traps });
    return view;
  }

  #builtIn(name) {
    if (!this.#builtIns.has(name)) {
      if (name === "crypto") this.#hooks.watchUuids();
      const isKnown = hasOwn(MODULES, name);
      const names = isKnown ? MODULES[name]?.split(" ") : [];
      const traps = isKnown ? {} : { apply: this.#leave, construct: this.#leave };
      this.#builtIns.set(name, name === "process" ? this.#process(names) : this.#view(require(`node:${name}`), names, traps));
    }
    return this.#builtIns.get(name);
  }

  #process(names) {
    const env = this.#view(process.env);
    const plain = this.#view(process, names);
    const get = (_, name) => {
      if (name === "pid") this.#hooks.noteInexact();
      return name === "env" ? env : plain[name];
    };
    return this.#view(process, names, { get });
  }

  // Has an assignment to any of the holder's functions end the run's stay.
  #guard(holder) {
    const leave = this.#leave;
    for (const [name, { value, configurable, enumerable }] of entries(Object.getOwnPropertyDescriptors(holder))) {
      if (typeof value !== "function" || !configurable || name === "constructor") continue;
      defineProperty(holder, name, {
        enumerable,
        get: () => value,
        set(to) {
          if (hasOwn(this, name)) leave();
          defineProperty(this, name, { value: to, writable: true, enumerable: true, configurable: true });
        },
      });
    }
  }
}

module.exports = { Fence };
