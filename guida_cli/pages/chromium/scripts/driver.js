// Node runs this before Playwright's driver. See driver.py.
const folder = process.env.GUIDA_DRIVER_FOLDER;
delete process.env.GUIDA_DRIVER_FOLDER;

if (folder) {
  // A signal to the process group is meant for guida, which lets running items finish.
  // The driver ends when its standard input closes.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  process.env.TMPDIR = folder;
  require("node:fs").writeFileSync(`${folder}/driver.pid`, String(process.pid));
}
