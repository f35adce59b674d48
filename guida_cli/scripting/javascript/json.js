// The JSON that passes between guida and a script, which must lose nothing on the way.
"use strict";

// Taken now, since a script may replace them.
const { parse: parseText, stringify: writeText } = JSON;

// Integers past 2^53 arrive as BigInt and leave as digits, so that ids survive.
addToJSON(BigInt, function () {
  return JSON.rawJSON(this.toString());
});
// A promise would otherwise be stored as {}.
addToJSON(Promise, () => {
  throw new TypeError("a promise was passed where its value was meant; is an await missing?");
});
// So would a Set and a Map. A library's own JSON.stringify is left as it was.
let isSending = false;
for (const [type, convert] of [[Set, Array.from], [Map, objectOf]]) {
  addToJSON(type, function () {
    return isSending ? convert(this) : this;
  });
}

function addToJSON(type, value) {
  Object.defineProperty(type.prototype, "toJSON", { value, writable: true, configurable: true });
}

function objectOf(map) {
  const object = Object.fromEntries(map);
  if (Object.keys(object).length < map.size || [...map.keys()].some((key) => Object(key) === key)) {
    throw new TypeError("a Map is stored as an object, so its keys must be distinct texts or numbers");
  }
  return object;
}

// The objects that guida gave the script, such as g.input. Where one is passed back, it is data and not options.
const records = new WeakSet();

function parse(text) {
  const message = parseExactly(text);
  if (!text.includes("{") || typeof message !== "object") return message;
  for (const unseen = [message]; unseen.length; ) {
    const value = unseen.pop();
    if (!Array.isArray(value)) records.add(value);
    for (const inner of Object.values(value)) if (inner && typeof inner === "object") unseen.push(inner);
  }
  return message;
}

function parseExactly(text) {
  if (!/\d{16}/.test(text)) return parseText(text);
  return parseText(text, (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

function stringify(message) {
  isSending = true;
  try {
    return writeText(message);
  } finally {
    isSending = false;
  }
}

module.exports = { parse, records, stringify };
