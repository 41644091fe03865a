// State by partition, with the control that changes their number.

// Counting reads all of a query's state, so a large one is counted only on request.
const COUNTED_UNASKED = 200_000;
const RECOUNT_AFTER_MS = 15_000;
const MOST_BARS = 256;

// Where there are too many to draw, a bar is the largest of some neighbours.
function partitionBars(rows, width) {
  const step = Math.ceil(rows.length / MOST_BARS);
  const bars = Array.from({ length: Math.ceil(rows.length / step) }, (_, i) => Math.max(...rows.slice(i * step, (i + 1) * step)));
  const { y, marks } = valueAxis(bars, count, width);
  const pitch = (width - CHART.left) / bars.length;
  const shapes = bars.map((value, i) =>
    svg(
      "rect",
      { class: "solid violet", x: CHART.left + (i + 0.1) * pitch, width: 0.8 * pitch, y: y(value), height: y(0) - y(value) },
      svg("title", {}, `Partition ${i * step}: ${several(value, "row")}`),
    ),
  );
  return [...marks, ...shapes, ...endLabels("0", String(rows.length - 1), width)];
}

function describeLoads(loads) {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const rows = sum(loads.rows);
  const largest = loads.rows.reduce((most, value) => Math.max(most, value));
  const skew = rows ? ` The largest holds ${threeDigits((largest * loads.rows.length) / rows)} times the mean.` : "";
  return `${several(rows, "row")} and ${bytes(sum(loads.bytes))} in ${several(loads.rows.length, "partition")}.${skew}`;
}

function partitionsCard(runId) {
  const route = `queries/${runId}/partitions`;
  const { element: drawing, draw } = fittedDrawing("Rows in each partition");
  const caption = html("div", { class: "faint", id: "loads" }, "Not counted yet. Counting reads all of the state.");
  const outcome = html("span", { class: "faint grow", id: "outcome", role: "status" });
  const number = html("input", { id: "count", type: "number", min: 1, max: 65536, required: "", "aria-label": "Partitions" });
  const apply = html("button", { class: "primary", id: "repartition" }, "Repartition");
  const recount = html("button", { type: "button", onclick: countRows }, "Count now");
  let countedAt = -Infinity;

  async function countRows() {
    recount.disabled = true;
    try {
      const loads = await call(route);
      draw((width) => partitionBars(loads.rows, width));
      caption.textContent = describeLoads(loads);
    } catch (error) {
      caption.textContent = error.message;
    }
    countedAt = performance.now();
    recount.disabled = false;
  }

  async function repartition(event) {
    event.preventDefault();
    try {
      const answer = await call(route, "PUT", { count: number.valueAsNumber });
      outcome.textContent = `The next batch has ${several(answer.count, "partition")}.`;
      countedAt = -Infinity;
    } catch (error) {
      outcome.textContent = error.message;
    }
  }

  const controls = html("form", { class: "row", onsubmit: repartition }, number, apply, outcome, recount);
  const element = card("State by partition", drawing, caption, controls);
  element.hidden = true;

  function update(query) {
    element.hidden = !query.isStateful;
    number.placeholder = query.partitions ?? "";
    number.disabled = apply.disabled = query.ended !== null;
    const isStale = performance.now() - countedAt > (query.ended ? Number.MAX_VALUE : RECOUNT_AFTER_MS);
    if (query.isStateful && query.levels.stateRows <= COUNTED_UNASKED && isStale && !recount.disabled) countRows();
  }
  return { element, update };
}
