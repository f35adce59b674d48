// One run of a script: its file, then its `main`, then the work that it has started.
"use strict";

const { types } = require("node:util");
const { placeOf, siteOf } = require("./callsites.js");
const { RunOver, described, errorOf } = require("./errors.js");
const { withBodies } = require("./http.js");
const { records } = require("./json.js");
const { Instance } = require("./script.js");

// alone.js and shared.js each add what depends on having neighbours:
//   flush()                     sends what the run has queued, now or soon;
//   awaited()                   the place of started work that must end first, or null;
//   whenQuiet(callback, onWait) calls back when `awaited` is null. `onWait` hears of its place, if there is a wait;
//   whenIdle(callback)          calls back when nothing is left that could wake the run;
//   end(value, thrown)          tells guida of its end.
class Run {
  over = false;
  hasReturned = false;
  instance = new Instance();
  // Its calls on `g` that have no answer yet, by number.
  pending = new Map();
  #calls = 0;
  #channel;
  #holdsOnlyItsRecord;
  #replayed;
  #observedBefore;
  // What it has read of the clock and of chance since its last call. Only a shared process notes that.
  observed = null;

  // `replayed` is how many calls it had made in another process, before guida moved it here.
  constructor(channel, [id, context, input, isRecord, replayed = 0, observedBefore]) {
    this.id = id;
    this.context = context;
    this.input = input;
    this.#holdsOnlyItsRecord = isRecord;
    this.#channel = channel;
    this.#replayed = replayed;
    this.#observedBefore = observedBefore && Map.groupBy(observedBefore, ([source]) => source);
  }

  // The sources whose values its replay needs.
  get sourcesToReplay() {
    return this.#observedBefore?.keys() ?? [];
  }

  // The value that a source of observed.js gave at this point before the move, if there is one.
  observe(source) {
    return this.#calls < this.#replayed ? this.#observedBefore.get(source)?.shift()?.[1] : undefined;
  }

  send(kind, ...content) {
    this.#channel.queue([this.id, kind, ...content]);
  }

  sendEnd(value, thrown, ...more) {
    try {
      this.send("end", value, thrown, ...more);
    } catch (error) {
      // A queue item has its verdict, which a value that is only kept to be shown must not undo.
      this.send("end", null, this.context ? thrown : described(error), ...more);
    }
  }

  // Makes a call on `g`. `caller` is the function that the script called.
  call(kind, name, values, caller) {
    const returnsNothing = kind === "tell" || kind === "buffer";
    if (name === "queue.dequeue" || name === "queue.waitForItem") this.#holdsOnlyItsRecord = false;
    if (name === "log") {
      this.#post("tell", name, values, ["", 0]);
      this.flush();
    } else if (returnsNothing && (this.context || (kind === "tell" && this.#holdsOnlyItsRecord))) {
      // A queue item's writes, and any item's own verdict, are saved when it ends. There is no answer to wait for.
      this.#post("tell", name, values, placeOf(caller));
      if (kind === "tell") this.flush();
    } else if (returnsNothing || kind === "ask") {
      const number = this.#post("ask", name, values);
      const [value, thrown] = this.#receive();
      if (thrown) throw errorOf(thrown, [this.id, number]);
      if (kind === "ask") return value;
    } else {
      const promise = this.expect(this.#post("start", name, values), kind, siteOf(caller));
      this.flush();
      return promise;
    }
  }

  #post(how, name, values, place = null) {
    const number = this.#calls + 1;
    // A replay that has gone another way must be stopped before it can do anything, so each of its calls blocks.
    const isRepeat = number <= this.#replayed && how !== "ask";
    this.send(isRepeat ? "repeat" : how, number, name, values, records.has(values.at(-1)), place, this.observed);
    this.#calls = number;
    this.observed = null;
    if (isRepeat) this.#receive();
    return number;
  }

  // guida answers null to a run that it has ended or moved.
  #receive() {
    const answer = this.#channel.receive();
    if (answer) return answer;
    this.over = true;
    throw new RunOver();
  }

  expect(number, kind, site) {
    const pending = { ...Promise.withResolvers(), site, kind };
    this.pending.set(number, pending);
    return pending.promise;
  }

  settle(number, value, thrown, ...contents) {
    const pending = this.pending.get(number);
    if (!pending || this.over) return;
    this.pending.delete(number);
    if (thrown) pending.reject(errorOf(thrown, [this.id, number], pending.site));
    else pending.resolve(contents.length ? withBodies(value, contents) : value);
  }

  // Not an async function: in a process of its own, each await here would cost every item a look at the stack.
  execute(script, g) {
    const { instance } = this;
    const failed = (thrown) => this.fail(thrown);
    const returned = (value) => {
      if (types.isGeneratorObject(value)) return failed(new TypeError("main is a generator, so its body never ran"));
      this.hasReturned = true;
      const onWait = (place) => {
        this.send("unfinished", ...place);
        this.flush();
      };
      this.whenQuiet(() => this.end(value, null), onWait);
    };
    const proceed = (main) => {
      // With no main for guida to call, a script has ended when nothing that it started is left, as under plain Node.
      if (instance.hasCalledMain) return this.whenIdle(() => (instance.failure ? failed(...instance.failure) : this.end(null, null)));
      if (typeof main !== "function") {
        const meant = !this.#calls && !this.awaited() && script.meantAsMain(instance);
        if (meant) return failed(new Error(`the script did nothing: it has no function named main, and nothing calls ${meant}`));
        return this.whenIdle(() => this.end(null, null));
      }
      try {
        this.onSettled(instance.callMain(main, g), returned, failed);
      } catch (thrown) {
        failed(thrown);
      }
    };
    const loaded = (main) => {
      // The file may be about to call main itself, as in `connect().then(main)`.
      if (instance.mayCallMain) this.whenQuiet(() => proceed(instance.main));
      else proceed(main);
    };
    this.onSettled(script.run(g, instance), loaded, failed);
  }

  onSettled(value, resolved, rejected) {
    Promise.resolve(value).then(resolved, rejected);
  }

  fail(thrown) {
    this.end(null, thrown instanceof RunOver ? null : described(thrown));
  }

  // For an error that nothing caught. If main has returned, writes may be missing, and its verdict must not stand.
  failUncaught(thrown) {
    if (this.hasReturned) this.send("unfinished", "", 0);
    this.end(null, described(thrown));
  }
}

module.exports = { Run };
