// The methods of a response. They are not enumerable, so that a response is stored as its fields alone.
"use strict";

const { parse } = require("./json.js");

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

module.exports = { withBodies };
