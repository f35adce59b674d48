// puppeteer-cluster's side of the `pages` benchmark. Reads the job's file, and prints its results as JSON Lines.
const { readFileSync } = require("node:fs");
const { Cluster } = require("puppeteer-cluster");
const { default: Concurrency } = require("puppeteer-cluster/dist/concurrency/ConcurrencyImplementation");
const puppeteer = require("puppeteer-core");

// No built-in mode keeps a tab between jobs. This one does, and never repairs a tab that has broken.
class ReusedTabs extends Concurrency {
  async init() {
    this.browser = await this.puppeteer.launch(this.options);
  }

  async close() {
    await this.browser.close();
  }

  async workerInstance() {
    const page = await this.browser.newPage();
    const nothing = async () => {};
    const jobInstance = async () => ({ resources: { page }, close: nothing });
    return { jobInstance, close: nothing, repair: nothing };
  }
}

async function readTitle(page, rendering) {
  const title = () => document.querySelector("h1")?.textContent;
  if (rendering === "server") return page.evaluate(title);
  // Quicker than waitForSelector, which takes more round trips to hand over an element.
  const found = await page.waitForFunction(title, { polling: "mutation" });
  return found.jsonValue();
}

async function main(job, mode) {
  const cluster = await Cluster.launch({
    puppeteer,
    // A page a job is the fastest built-in mode, ahead of a context a job and a browser a worker.
    concurrency: mode === "reuse-tabs" ? ReusedTabs : Cluster.CONCURRENCY_PAGE,
    maxConcurrency: job.tabs,
    puppeteerOptions: {
      executablePath: job.browser,
      args: job.flags,
      headless: "shell",
      pipe: true,
      defaultViewport: null,
      networkEnabled: false,
      issuesEnabled: false,
    },
  });
  cluster.on("taskerror", (error, url) => {
    console.error(url, error);
    process.exitCode = 1;
  });
  await cluster.task(async ({ page, data: url }) => {
    await page.goto(url, { waitUntil: "domcontentloaded" });
    console.log(JSON.stringify({ url, title: await readTitle(page, job.rendering) }));
  });
  for (const url of job.urls) cluster.queue(url);
  await cluster.idle();
  await cluster.close();
}

const [jobFile, mode] = process.argv.slice(2);
main(JSON.parse(readFileSync(jobFile)), mode);
