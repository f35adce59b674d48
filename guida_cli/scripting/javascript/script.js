// Compiles a script into a function that runs the whole file, and sees whether the file calls `main` itself.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { createRequire } = require("node:module");
const { dirname } = require("node:path");
const vm = require("node:vm");
const { placeOf } = require("./callsites.js");

// A `const main` cannot be wrapped. So its declaration gets this name, and its uses reach an accessor.
const ALIAS = "main$guida";
const PARAMETERS = ["require", "__filename", "__dirname", "globalThis", "global"];
const insideMain = new AsyncLocalStorage();

function compileBody(path, importModule, code, prologue = "", epilogue = "") {
  const head = `return (g, module, exports, $guida) => async () => {${prologue}`;
  return vm.compileFunction(`${head}${code}\n;${epilogue}}`, PARAMETERS, {
    filename: path,
    columnOffset: -head.length,
    importModuleDynamically: importModule,
  });
}

// Questions about the source are put to V8's parser: does the file still compile with this change?
function parses(code, epilogue) {
  try {
    return Boolean(compileBody("", undefined, code, "", epilogue));
  } catch {
    return false;
  }
}

const replacedAt = (code, at, text) => code.slice(0, at) + text + code.slice(at + "main".length);

// Where `main` is a variable, and not a property, part of a longer name, or in a comment or a string.
function usesOfMain(code) {
  const places = [];
  for (let at = code.indexOf("main"); at >= 0; at = code.indexOf("main", at + 1)) {
    const isWord = !/[\w$.]/.test(code[at - 1] ?? "") && !/[\w$]/.test(code[at + "main".length] ?? "");
    if (isWord && !parses(replacedAt(code, at, "@"))) places.push(at);
  }
  return places;
}

function withMainRenamed(code, places) {
  for (const at of places) {
    // The first form is for `const { main } = …`.
    for (const renamed of [replacedAt(code, at, `main: ${ALIAS}`), replacedAt(code, at, ALIAS)]) {
      if (parses(renamed, "let main")) return renamed;
    }
  }
}

function instrumented(code, compile) {
  compile(code); // Throws a syntax error as the user wrote it.
  const places = usesOfMain(code);
  if (places.length < 2) return compile(code, "", 'return typeof main === "function" ? main : null');
  const strict = parses(code, "with ({});") ? "" : '"use strict";';
  const isDeclared = !parses(code, "let main");
  const renamed = isDeclared ? withMainRenamed(code, places) : `${code}\n;var ${ALIAS}`;
  if (renamed) return compile(renamed, `${strict}$guida.bind(() => ${ALIAS}, (to) => ${ALIAS} = to);`);
  // It is declared twice, so with `function` or `var`, which can be assigned to.
  return compile(code, `${strict}{ let first = main; $guida.bind(() => first); main = $guida.watched(); }`);
}

// A function that the file declares and never uses. The throw lets V8 hoist the declarations, and run nothing.
function unusedFunction(code) {
  const declared = vm.createContext();
  try {
    vm.runInContext(`throw 0;\n${code}`, declared);
  } catch {}
  const uses = (name) => code.split(/[^\w$]+/).filter((word) => word === name).length;
  return Object.keys(declared).find((name) => typeof declared[name] === "function" && uses(name) === 1);
}

// One run of the file.
class Instance {
  module = { exports: {} };
  // What the file's own latest call of `main` threw, in an array. `main().catch(console.error)` must not hide it.
  failure;
  // As in `main = async () => {}`, where the file has no other use of the name.
  undeclaredMain;
  #get;
  #watched = new Map();
  #result;
  #caller = null;

  bind(get, set) {
    this.#get = get;
    this.set = set;
  }

  // Whether the file uses the name `main`, and so may call it.
  get mayCallMain() {
    return Boolean(this.#get);
  }

  get hasCalledMain() {
    return this.#caller === "script";
  }

  get main() {
    return this.#get();
  }

  // `main` as the file sees it.
  watched() {
    const { main } = this;
    if (typeof main !== "function") return main;
    const apply = (...call) => {
      // The file's own call has come later than guida waited for, and joins the run that guida began.
      if (this.#caller === "guida" && !insideMain.getStore()) return this.#result;
      this.#caller ??= "script";
      const failed = (thrown) => {
        this.failure = [thrown];
        throw thrown;
      };
      const returned = (value) => ((this.failure = undefined), value);
      try {
        const result = Reflect.apply(...call);
        return result instanceof Promise ? result.then(returned, failed) : returned(result);
      } catch (thrown) {
        failed(thrown);
      }
    };
    if (!this.#watched.has(main)) this.#watched.set(main, new Proxy(main, { apply }));
    return this.#watched.get(main);
  }

  callMain(main, g) {
    this.#caller = "guida";
    return (this.#result = this.mayCallMain ? insideMain.run(true, main, g) : main(g));
  }
}

// Notes the variables that the script assigns without declaring them, which would otherwise pass to the next item.
// Returns a function that deletes them.
function forgetUndeclared(path) {
  const names = new Set();
  function set(target, name, value, receiver) {
    if (receiver === globalThis && placeOf(set)[0] === path) names.add(name);
    return Reflect.set(target, name, value, receiver);
  }
  // Only names that are not globals yet get as far as the prototype, so nothing else is slowed.
  Object.setPrototypeOf(globalThis, new Proxy(Object.getPrototypeOf(globalThis), { set }));
  return () => {
    for (const name of names) delete globalThis[name];
    names.clear();
  };
}

// What a script sees of Node in a process of its own.
function openScope() {
  // What is assigned to `globalThis.name` is meant to stay. Through this, the assignment is not the script's own.
  const globals = new Proxy(globalThis, { get: (all, name) => all[name], set: (all, name, to) => Reflect.set(all, name, to) });
  return { requireIn: createRequire, globals, importModule: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };
}

class Script {
  // The run of the file whose code is running.
  instance;
  #body;
  #code;
  #unused;

  constructor({ path, code }, scope = openScope()) {
    this.path = path;
    this.#code = code.startsWith("#!") ? `//${code.slice(2)}` : code;
    const factory = instrumented(this.#code, (...parts) => compileBody(path, scope.importModule, ...parts));
    this.#body = factory(scope.requireIn(path), path, dirname(path), scope.globals, scope.globals);
    Object.defineProperty(globalThis, "main", {
      configurable: true,
      get: () => (this.instance?.mayCallMain ? this.instance.watched() : this.instance?.undeclaredMain),
      set: (to) => (this.instance.set ? this.instance.set(to) : (this.instance.undeclaredMain = to)),
    });
  }

  // Runs the top level with new variables. Resolves to `main`, if that is a function which the file never uses.
  run(g, instance) {
    this.instance = instance;
    return this.#body(g, instance.module, instance.module.exports, instance)();
  }

  // For a run that had no `main` and did nothing: the function that was probably meant to be `main`.
  meantAsMain({ module: { exports } }) {
    if (typeof exports === "function") return "module.exports";
    if (typeof exports?.main === "function") return "exports.main";
    return (this.#unused ??= unusedFunction(this.#code) ?? "");
  }
}

const asWritten = (text) => text.replaceAll(ALIAS, "main");

module.exports = { Instance, Script, asWritten, forgetUndeclared };
