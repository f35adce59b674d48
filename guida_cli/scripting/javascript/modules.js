// The workspace's modules and packages, for runs that share a process. A module may keep state, and expects one run at
// a time. So there are as many sets of loaded modules as there are runs that need one, and each set serves run after run.
// The sets share their compiled code, which is most of a package's size.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const { dirname, extname } = require("node:path");
const vm = require("node:vm");

// Compiling a larger file would hold the neighbours up.
const MOST_BYTES = 2_000_000;
const PARAMETERS = ["exports", "require", "module", "__filename", "__dirname", "globalThis", "global"];
// Packages for networks and streams that do nothing until they are called. cheerio loads them, but `load` needs none.
const ONLY_ON_USE = ["encoding-sniffer", "parse5-parser-stream", "undici"];

function remembered(cache, key, make) {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key);
}

class Modules {
  #fence;
  #onProgress;
  #found = new Map();
  #compiled = new Map();
  #free = [];

  // `onProgress` is called for each file, so that a large package is not taken for a spin.
  constructor(fence, onProgress) {
    this.#fence = fence;
    this.#onProgress = onProgress;
  }

  giveBack(set) {
    this.#free.push(set);
  }

  // The module that `id` names in the file `from`, as the run's set has it. Null for an ES module, an addon, or one that
  // cannot be loaded here: those are for Node's own loader.
  load(run, from, id) {
    if (ONLY_ON_USE.includes(id) && from.includes("/node_modules/")) return { exports: this.#fence.standIn };
    const file = remembered(this.#found, `${from}\0${id}`, () => resolved(from, id));
    const source = file && remembered(this.#compiled, file, () => this.#compile(file));
    if (!source) return null;
    const set = (run.moduleSet ??= this.#free.pop() ?? new Map());
    if (set.has(file)) return set.get(file);
    const module = { exports: {}, id: file, filename: file, require: source.require, parent: { filename: from } };
    const { globals } = this.#fence;
    set.set(file, module);
    try {
      source.body.call(module.exports, module.exports, source.require, module, file, dirname(file), globals, globals);
    } catch (thrown) {
      set.delete(file);
      throw thrown;
    } finally {
      // Loading it takes a process of its own. The next run need not get as far to learn that.
      if (run.hasLeft) this.#compiled.set(file, null);
    }
    this.#onProgress();
    return module;
  }

  #compile(file) {
    this.#onProgress();
    try {
      const kind = extname(file);
      if (![".js", ".cjs", ".json"].includes(kind) || fs.statSync(file).size > MOST_BYTES) return null;
      const code = fs.readFileSync(file, "utf8");
      if (kind === ".json") {
        JSON.parse(code);
        return { body: (_, __, module) => (module.exports = JSON.parse(code)) };
      }
      const options = { filename: file, importModuleDynamically: this.#fence.importModule };
      return { body: vm.compileFunction(code, PARAMETERS, options), require: this.#fence.requireIn(file) };
    } catch {
      return null;
    }
  }
}

function resolved(from, id) {
  try {
    return createRequire(from).resolve(id);
  } catch {
    return null;
  }
}

module.exports = { Modules };
