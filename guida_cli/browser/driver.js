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

  if (process.env.GUIDA_DRIVER_CURTAIN) leaveFocusToGuida();
}

// Playwright holds every page in the foreground with one DevTools command, and has no option not to.
// This turns that command off on its way to the browser, for the sake of curtain.py. Should Playwright
// word it otherwise one day, pages stay in the foreground, which costs only time.
function leaveFocusToGuida() {
  const focus = (on) => `"method":"Emulation.setFocusEmulationEnabled","params":{"enabled":${on}}`;
  const children = require("node:child_process");
  const spawn = children.spawn;
  children.spawn = (...args) => {
    const child = spawn(...args);
    const devtools = child.stdio?.[3];
    if (devtools) {
      const write = devtools.write.bind(devtools);
      devtools.write = (message, ...rest) =>
        write(typeof message === "string" ? message.replace(focus(true), focus(false)) : message, ...rest);
    }
    return child;
  };
}
