// The workspace's own modules, for runs that share a process. A module may keep state, and expects one run at a time.
// So there are as many sets of loaded modules as there are runs that need one, and each set serves run after run.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const { dirname, extname } = require("node:path");
const vm = require("node:vm");

// A copy for each run of more than this would cost what sharing saves, and hold up the process meanwhile.
const MOST_BYTES = 200_000;
const PARAMETERS = ["exports", "require", "module", "__filename", "__dirname", "globalThis", "global"];

function remembered(cache, key, make) {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key);
}

class Modules {
  #scope;
  #found = new Map();
  #compiled = new Map();
  #free = [];

  // `scope` is the fence's.
  constructor(scope) {
    this.#scope = scope;
  }

  takeSet() {
    return this.#free.pop() ?? new Map();
  }

  giveBack(set) {
    this.#free.push(set);
  }

  // The module that `id` names in the file `from`, as `set` has it. Null for a package, an ES module, or one that cannot
  // be loaded: those are for Node's own loader.
  load(set, from, id) {
    const { file, body } = remembered(this.#found, `${from}\0${id}`, () => this.#find(from, id));
    if (!body) return null;
    if (set.has(file)) return set.get(file);
    const module = { exports: {}, filename: file };
    const { requireIn, globals } = this.#scope;
    set.set(file, module);
    try {
      body.call(module.exports, module.exports, requireIn(file), module, file, dirname(file), globals, globals);
    } catch (thrown) {
      set.delete(file);
      throw thrown;
    }
    return module;
  }

  #find(from, id) {
    try {
      const file = /^\.{1,2}\//.test(id) && createRequire(from).resolve(id);
      if (!file || file.includes("/node_modules/")) return {};
      return { file, body: remembered(this.#compiled, file, () => this.#compile(file)) };
    } catch {
      return {};
    }
  }

  #compile(file) {
    const kind = extname(file);
    if (![".js", ".cjs", ".json"].includes(kind) || fs.statSync(file).size > MOST_BYTES) return null;
    const code = fs.readFileSync(file, "utf8");
    if (kind !== ".json") return vm.compileFunction(code, PARAMETERS, { filename: file, importModuleDynamically: this.#scope.importModule });
    const value = JSON.parse(code);
    return (_, __, module) => (module.exports = structuredClone(value));
  }
}

module.exports = { Modules };
