// Loaded into Playwright's driver before its own code. See driver.py.
const folder = process.env.GUIDA_DRIVER_FOLDER;

if (folder && process.argv[2] === "run-driver") {
  // A signal to the process group is meant for guida, which lets running items finish.
  // The driver ends when its standard input closes.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

  // Profiles and downloads go where guida can clear them.
  process.env.TMPDIR = folder;

  // guida learns the driver's id from this line, and its death from the line closing.
  const lifeline = require("node:net").connect(`${folder}/lifeline`);
  lifeline.on("error", () => {});
  lifeline.write(`${process.pid}\n`);
  lifeline.unref();

  require("./tap.js")(lifeline, Boolean(process.env.GUIDA_DRIVER_CURTAIN));
}
