// The clock and chance: what a script learns without calling guida, and would learn differently after a move.
// A shared process notes each value. A replay is given those again, so that the script takes the same course.
"use strict";

const wrapped = new Set();

// Each wraps one source, so that its values pass through `observe(read)`.
const SOURCES = {
  now(observe) {
    const Real = Date;
    const { now } = Real;
    Real.now = () => observe(now);
    globalThis.Date = Real.prototype.constructor = new Proxy(Real, {
      apply: () => String(new Real(observe(now))),
      construct: (_, values, kind) => Reflect.construct(Real, values.length ? values : [observe(now)], kind === Date ? Real : kind),
    });
  },
  random(observe) {
    const { random } = Math;
    Math.random = () => observe(random);
  },
  uuid(observe) {
    const crypto = require("node:crypto");
    const { randomUUID } = crypto;
    crypto.randomUUID = crypto.webcrypto.randomUUID = () => observe(randomUUID);
  },
};

// `currentRun` gives the run whose code is running, or null.
function watchSource(source, currentRun) {
  if (wrapped.has(source) || !SOURCES[source]) return;
  wrapped.add(source);
  SOURCES[source]((read) => currentRun()?.observe(source, read) ?? read());
}

module.exports = { watchSource };
