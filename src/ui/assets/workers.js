// The cluster's workers, and what each owns.

const WORKER_COLUMNS = [["Worker", "name"], ["State"], ["Owns"], ["State in memory", "number"], ["Tasks", "number"], ["Busy", "number"]];
const WORKER_BADGES = { ready: "running", starting: "starting", draining: "holding" };

function partitionsText(stretches) {
  const total = stretches.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const names = stretches.map(([first, last]) => (first === last ? first : `${first}\u2013${last}`));
  return total ? `${several(total, "partition")}: ${names.join(", ")}` : "no state";
}

// With `runId`, only what they have of that query.
function workersTable(cluster, runId) {
  const rows = cluster.workers.map((worker) => {
    const shares = worker.queries.filter((query) => !runId || query.runId === runId);
    const describe = (query) =>
      html("div", { class: "clip" }, runId ? [] : [html("a", { href: `#/queries/${query.runId}` }, nameOf(query)), " \u00b7 "], partitionsText(query.partitions));
    return [
      [worker.name, faint(worker.address ? `${worker.address} \u00b7 process ${worker.process}` : "waiting for Ray")],
      badge(WORKER_BADGES[worker.state], worker.state),
      shares.length ? shares.map(describe) : faint("nothing"),
      bytes(shares.reduce((sum, query) => sum + query.stateBytes, 0)),
      exact(worker.tasks),
      duration(worker.busyMs),
    ];
  });
  return table(WORKER_COLUMNS, rows);
}

// It is hidden unless the server has a cluster.
function workersCard(runId) {
  const [note, body] = [faint(), html("div")];
  const element = html("section", { class: "card", id: "workers", hidden: "" }, html("h2", {}, "Workers"), note, body);
  async function refresh() {
    const cluster = await call("cluster");
    element.hidden = cluster.wanted === 0;
    note.textContent = `${cluster.wanted} wanted${cluster.isDynamic ? ", following the load" : ""} \u00b7 ${cluster.lost} lost`;
    show(body, workersTable(cluster, runId));
  }
  return { element, refresh };
}
