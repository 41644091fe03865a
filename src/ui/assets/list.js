// The page that lists all queries.

const LIST_COLUMNS = [
  ["Query", "name"],
  ["Health"],
  ["Input"],
  ["Rows/s", "number"],
  ["Batch time", "number"],
  ["Watermark lag", "number"],
  ["Backlog", "number"],
  ["State rows", "number"],
  ["Late rows", "number"],
];

// What went wrong, without the ids that come before it.
const causeOf = (query) => query.error.replace(/^.*?terminated with exception: /s, "");

function listRow(query) {
  const levels = query.ended ? {} : (query.levels ?? {});
  const note = query.ended ? `Ended at ${timeOfDay(query.ended)}` : `Since ${timeOfDay(query.started)}`;
  return [
    [
      html("a", { href: `#/queries/${query.runId}` }, nameOf(query)),
      query.error ? html("div", { class: "faint problem clip" }, causeOf(query)) : faint(`${note} \u00b7 ${several(query.totals.batches, "batch", "batches")}`),
    ],
    badge(query.health),
    sparkline(inputRates(query).filter((rate) => rate !== null)),
    count(query.ended ? null : query.inputRowsPerSecond),
    duration(query.batchTimeMs),
    duration(levels.watermarkLagMs),
    backlogOf(levels.backlog, query.backlogUnit),
    count(levels.stateRows),
    count(query.totals.lateRows),
  ];
}

function listPage() {
  const heading = html("div", { class: "row" });
  const list = html("section", { class: "card flush" });
  const workers = workersCard();
  async function refresh() {
    const [queries] = await Promise.all([call("queries"), workers.refresh()]);
    const byHealth = Object.entries(Object.groupBy(queries, ({ health }) => health));
    show(heading, html("h1", {}, "Queries"), byHealth.map(([health, some]) => badge(health, `${some.length} ${health}`)));
    const notice = html("div", { class: "empty" }, "No query has started. Each appears here when it does.");
    show(list, queries.length ? table(LIST_COLUMNS, queries.map(listRow)) : notice);
    return "Headrace";
  }
  return { elements: [heading, list, workers.element], refresh };
}
