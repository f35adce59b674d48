// What JSON alone would lose of a request or a response.
"use strict";

const { parse } = require("./json.js");

// The methods are not enumerable, so that a response is stored as its fields alone.
// Each of `contents` is a body in Base64, or null if that is the response's text in UTF-8.
function withBodies(value, contents) {
  [value].flat().forEach((response, index) => {
    const { body, url, status } = response;
    const bytes = () => (contents[index] === null ? Buffer.from(body) : Buffer.from(contents[index], "base64"));
    const json = () => {
      try {
        return parse(body);
      } catch {
        throw new SyntaxError(`${url} answered ${status} with no JSON`);
      }
    };
    Object.defineProperties(response, { bytes: { value: bytes }, json: { value: json } });
  });
  return value;
}

const kindOf = (value) => value?.[Symbol.toStringTag];

// Makes plain data of a standard object that stands for a body, for fields or for headers.
function plain(value, place) {
  if (value instanceof ArrayBuffer) value = new Uint8Array(value);
  if (ArrayBuffer.isView(value) && place === "body") {
    return { "guida:bytes": Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64") };
  }
  const kind = kindOf(value);
  if (kind === "Headers" && place === "headers") return Object.fromEntries(value);
  if ((kind === "URLSearchParams" || kind === "FormData") && (place === "form" || place === "query")) {
    const fields = [...value.keys()].map((name) => [name, value.getAll(name)]);
    if (fields.every(([, all]) => all.every((one) => typeof one === "string"))) return Object.fromEntries(fields);
  }
  if (!["URLSearchParams", "FormData", "Headers", "Blob", "File", "ReadableStream"].includes(kind)) return value;
  throw new TypeError(`g.http cannot send a ${kind} as its ${place}. Give text fields as {form}, and a file as a Buffer`);
}

function plainArguments(values) {
  return values.map((value) => {
    if (value?.constructor !== Object) return plain(value, "body");
    const changed = Object.entries(value).filter(([name, inner]) => plain(inner, name) !== inner);
    return changed.length ? { ...value, ...Object.fromEntries(changed.map(([name, inner]) => [name, plain(inner, name)])) } : value;
  });
}

module.exports = { plainArguments, withBodies };
