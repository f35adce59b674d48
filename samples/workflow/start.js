// Starts a run at the shop's first listing page, and the two pools that work it.
function main() {
  const url = `${g.input.shop ?? "http://127.0.0.1:8765"}/page/1`;
  const run = g.workflow.runs.start("catalogue", { source: url });

  g.workflow.items.enqueue({
    queueName: "listings",
    payload: { url },
    item: { workflowName: "catalogue", runId: run.id, itemKey: url },
  });
  g.workers.start({ workers: ["listings", "details"] });
  return run.id;
}
