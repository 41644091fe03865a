// The page of one run of a query.

const PHASES = [
  ["addBatch", "compute and write", "blue"],
  ["latestOffset", "find input", "teal"],
  ["walCommit", "log offsets", "amber"],
  ["commitOffsets", "commit", "violet"],
];

const tile = (label, value, note = "") => html("div", { class: "card tile" }, faint(label), html("b", {}, value), faint(note));

function tiles(query) {
  const levels = query.levels ?? {};
  return [
    tile("Input", `${count(query.inputRowsPerSecond)}/s`, `${count(query.totals.inputRows)} rows in all`),
    tile("Batch time", duration(query.batchTimeMs), several(query.totals.batches, "batch", "batches")),
    tile("Watermark lag", duration(levels.watermarkLagMs), query.watermarks.length ? "behind the clock" : "no watermark"),
    tile("Backlog", count(levels.backlog), query.backlogUnit || "not reported"),
    tile("State rows", count(levels.stateRows), query.isStateful ? `${bytes(levels.stateBytes)} in memory` : "it keeps no state"),
    tile("Late rows", count(query.totals.lateRows), "dropped in this run"),
  ];
}

// Each is a chart, what it draws of a query, and whether only one with state has it.
function queryCharts() {
  const of = (query, value) => query.history.map(value);
  const perBatch = (value) => (point) => (point.batches ? value(point) : null);
  const single = (label, colour, format, key) => (query) => [{ label, colour, format, values: of(query, (point) => point[key]) }];
  const processingRate = perBatch((point) => (point.inputRows ? (1000 * point.inputRows) / point.timeMs : null));
  const phases = (query) =>
    PHASES.map(([key, label, colour]) => ({
      label,
      colour,
      format: duration,
      values: of(query, perBatch((point) => point.phasesMs[key] / point.batches)),
    }));
  const rate = (label, colour, values) => [{ label, colour, format: count, values }];
  return [
    [timeChart("Input rate"), (query) => rate("rows a second", "blue", inputRates(query))],
    [timeChart("Processing rate"), (query) => rate("rows a second of work", "teal", of(query, processingRate))],
    [timeChart("Batch duration", { isStacked: true }), phases],
    [timeChart("Watermark lag", { whenEmpty: "There is no watermark." }), single("lag", "amber", duration, "watermarkLagMs")],
    [
      timeChart("Backlog", { whenEmpty: "The sources report no backlog." }),
      (query) => single(query.backlogUnit, "amber", count, "backlog")(query),
    ],
    [timeChart("Rows dropped as late"), single("rows", "red", count, "lateRows"), true],
    [timeChart("State rows"), single("rows", "violet", count, "stateRows"), true],
    [timeChart("State in memory"), single("held", "violet", bytes, "stateBytes"), true],
  ];
}

function inputRow(query, source, number) {
  const marks = query.watermarks.filter((mark) => mark.sources.includes(number));
  const describe = (mark) =>
    faint(`Watermark on "${mark.column}", with a delay of ${duration(mark.delayMs)}: ${instant(mark.watermark)}`);
  const verdict = query.watermarks.length > 1 ? badge("holding", "holds the watermark") : badge("", "sets the watermark");
  return [
    [html("code", {}, source.description), ...marks.map(describe)],
    marks.some((mark) => mark.isDeciding) ? verdict : "",
    backlogOf(source.backlog, source.backlogUnit),
  ];
}

function planTable(query) {
  const longest = Math.max(...query.plan.map((node) => node.timeMs), 1e-9);
  const rows = query.plan.map((node) => [
    html("code", { class: "clip", title: node.description, style: { marginLeft: `${Math.min(node.depth, 20) * 14}px` } }, node.description),
    exact(node.rows),
    duration(node.timeMs),
    html("div", { style: { width: `${Math.round((100 * node.timeMs) / longest)}%` } }),
  ]);
  return table([["Operator"], ["Rows out", "number"], ["Own time", "number"], ["", "share"]], rows);
}

function queryPage(runId) {
  const [heading, inputs, plan] = [html("div"), html("div"), html("div")];
  const error = html("pre", { id: "error" });
  const errorCard = html("section", { class: "card error", hidden: "" }, html("h2", {}, "The query failed"), error);
  const figures = html("div", { class: "tiles" });
  const charts = queryCharts();
  const partitions = partitionsCard(runId);
  const chartGrid = html("div", { class: "charts" }, charts.map(([chart]) => chart.element), partitions.element);
  const inputsCard = card("Inputs and output", inputs);
  const workers = workersCard(runId);
  const progress = html("pre", { id: "progress" });

  async function refresh() {
    const [query] = await Promise.all([call(`queries/${runId}`), workers.refresh()]);
    const status = query.ended ? `Ended at ${instant(query.ended)}` : `Started at ${instant(query.started)}`;
    show(
      heading,
      html("div", { class: "row" }, html("h1", {}, nameOf(query)), badge(query.health)),
      faint(`${status} \u00b7 id ${query.id} \u00b7 checkpoint ${query.checkpoint}`),
    );
    errorCard.hidden = !query.error;
    show(error, query.error && new Text(causeOf(query)));
    for (const part of [figures, chartGrid, inputsCard]) part.hidden = query.history.length === 0;
    show(figures, tiles(query));
    const times = query.history.map(({ time }) => time);
    for (const [chart, seriesOf, needsState] of charts) {
      chart.element.hidden = needsState && !query.isStateful;
      chart.update(times, seriesOf(query));
    }
    show(
      inputs,
      table([["Source"], [""], ["Backlog", "number"]], query.sources.map((source, i) => inputRow(query, source, i))),
      table([["Sink"], ["Rows", "number"]], [[html("code", {}, query.sink), exact(query.totals.outputRows)]]),
    );
    show(plan, planTable(query));
    partitions.update(query);
    // It holds still while someone selects from it.
    if (!progress.contains(getSelection().anchorNode) || getSelection().isCollapsed)
      progress.textContent = JSON.stringify(query.progress, null, 2);
    return `${nameOf(query)} \u00b7 Headrace`;
  }

  const elements = [
    html("a", { href: "#/" }, "\u2190 All queries"),
    heading,
    errorCard,
    figures,
    chartGrid,
    inputsCard,
    workers.element,
    card("Plan, since this run began", plan),
    html("details", { class: "card" }, html("summary", {}, "Last progress, as JSON"), progress),
  ];
  return { elements, refresh };
}
