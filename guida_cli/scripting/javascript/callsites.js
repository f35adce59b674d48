// Where a call came from.
"use strict";

function siteOf(caller) {
  const site = {};
  Error.captureStackTrace(site, caller);
  return site;
}

const asFrames = (_, frames) => frames;

// The file and line that called `caller`, for less than its stack would cost. `depth` allows for built-ins between.
function placeOf(caller, depth = 1) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = asFrames;
  Error.stackTraceLimit = depth;
  const frames = siteOf(caller).stack;
  Error.prepareStackTrace = prepareStackTrace;
  Error.stackTraceLimit = stackTraceLimit;
  // While another stack is being formatted, V8 gives text.
  const frame = Array.isArray(frames) ? frames.find((one) => one.getFileName()) : null;
  return [frame?.getFileName() ?? "", frame?.getLineNumber() ?? 0];
}

// As `placeOf`, for a site that was captured earlier.
function placeOfSite({ stack }) {
  const [, file = "", line = 0] = /^ +at (?:.*?\()?(\/.*):(\d+):\d+\)?$/m.exec(stack) ?? [];
  return [file, Number(line)];
}

module.exports = { placeOf, placeOfSite, siteOf };
