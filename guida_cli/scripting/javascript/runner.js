// Where Node starts. The arguments are what to do, and the file descriptors that guida has passed for that.
"use strict";

const [mode, ...descriptors] = process.argv.slice(2);

if (mode === "check") {
  try {
    new (require("./script.js").Script)(JSON.parse(require("node:fs").readFileSync(0, "utf8")));
  } catch (thrown) {
    process.stdout.write(JSON.stringify(require("./errors.js").described(thrown)));
  }
} else {
  // A service manager signals every process. It is for guida to decide when the item stops.
  process.on("SIGTERM", () => {});
  require(mode === "shared" ? "./shared.js" : "./alone.js").serve(...descriptors.map(Number));
}
