// Charts of a query's history. A series has a label, a colour, a format, and a value for each point, which may be null.

const CHART = { height: 150, left: 56, top: 6, bottom: 20 };

// The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is at least the value.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

const pathThrough = (points) => points.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)},${y.toFixed(1)}`).join("");

// Grid lines with their labels, and the function from a value to its height.
function valueAxis(values, format, width) {
  const highest = Math.max(...values, 2);
  const most = format === bytes ? 2 ** Math.ceil(Math.log2(highest)) : roundUp(highest);
  const least = Math.min(...values, 0) < 0 ? -roundUp(-Math.min(...values)) : 0;
  const y = (value) => CHART.top + (CHART.height - CHART.top - CHART.bottom) * ((most - value) / (most - least));
  const marks = [least, (least + most) / 2, most].flatMap((value) => [
    svg("line", { class: "grid", x1: CHART.left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: CHART.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  return { y, marks };
}

const endLabels = (first, last, width) => [
  svg("text", { x: CHART.left, y: CHART.height - 3 }, first),
  svg("text", { x: width, y: CHART.height - 3, "text-anchor": "end" }, last),
];

function drawSeries(times, series, isStacked, width) {
  const sums = times.map(() => 0);
  const bands = series.map(({ values }) =>
    values.flatMap((value, i) => {
      if (value === null) return [];
      const low = isStacked ? sums[i] : 0;
      sums[i] = low + value;
      return [{ time: times[i], low, high: low + value }];
    }),
  );
  const { y, marks } = valueAxis(bands.flat().map(({ high }) => high), series[0].format, width);
  const span = Math.max(times.at(-1) - times[0], 1);
  const x = (time) => CHART.left + ((width - CHART.left) * (time - times[0])) / span;
  const shapes = bands.map((band, i) => {
    const upper = band.map(({ time, high }) => [x(time), y(high)]);
    const lower = band.map(({ time, low }) => [x(time), y(low)]).reverse();
    const isLone = upper.length === 1;
    return svg(
      "g",
      { class: series[i].colour },
      isLone && svg("circle", { class: "solid", cx: upper[0][0], cy: upper[0][1], r: 3 }),
      svg("path", { class: isStacked ? "solid" : "wash", d: pathThrough([...upper, ...lower]) }),
      !isStacked && svg("path", { class: "stroke", d: pathThrough(upper) }),
    );
  });
  return [...marks, ...shapes, ...endLabels(timeOfDay(times[0]), timeOfDay(times.at(-1)), width)];
}

// A picture that is drawn again whenever its width changes. `draw` takes a function from the width to the shapes.
function fittedDrawing(label) {
  const element = svg("svg", { class: "chart", role: "img", "aria-label": label });
  let shapesFor = () => [];
  const redraw = () => element.replaceChildren(...(element.clientWidth > CHART.left ? shapesFor(element.clientWidth) : []));
  new ResizeObserver(redraw).observe(element);
  function draw(shapes) {
    shapesFor = shapes;
    redraw();
  }
  return { element, draw };
}

// A card whose legend gives the last values, or those under the pointer.
function timeChart(title, { isStacked = false, whenEmpty = "There is too little to draw." } = {}) {
  const { element: drawing, draw } = fittedDrawing(title);
  const legend = html("div", { class: "row legend" });
  let shown = { times: [], series: [] };
  let pointer = null; // from 0 to 1 along the time axis

  function drawLegend() {
    const { times, series } = shown;
    const wanted = times[0] + pointer * (times.at(-1) - times[0]);
    const at = pointer === null ? -1 : times.findIndex((time) => time >= wanted);
    const entries = series.map(({ label, colour, format, values }) => {
      const value = at < 0 ? values.findLast((each) => each !== null) : values[at];
      return html("span", {}, html("i", { class: colour }), `${label} `, html("b", {}, format(value)));
    });
    show(legend, entries, at >= 0 && html("span", {}, `at ${timeOfDay(times[at])}`));
  }

  function point(event) {
    const { left, width } = drawing.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? null : (event.clientX - left - CHART.left) / (width - CHART.left);
    drawLegend();
  }
  for (const type of ["pointermove", "pointerleave"]) drawing.addEventListener(type, point);

  function update(times, series) {
    const hasValues = series.some(({ values }) => values.some((value) => value !== null));
    shown = hasValues ? { times, series } : { times: [], series: [] };
    const notice = svg("text", { x: "50%", y: "50%", "text-anchor": "middle" }, whenEmpty);
    draw((width) => (hasValues ? drawSeries(times, series, isStacked, width) : [notice]));
    drawLegend();
  }
  return { element: card(title, drawing, legend), update };
}

function sparkline(values) {
  const most = Math.max(...values, 1e-9);
  const points = values.map((value, i) => [(120 * i) / Math.max(values.length - 1, 1), 26 - (24 * value) / most]);
  return svg("svg", { class: "spark blue", "aria-hidden": "true" }, svg("path", { class: "stroke", d: pathThrough(points) }));
}

// Rows a second at each point. The last second is not over, and the first has nothing before it to measure from.
function inputRates(query) {
  const rate = (point, i) => (1000 * point.inputRows) / (point.time - query.history[i - 1].time);
  const isWhole = (i) => i > 0 && (i < query.history.length - 1 || query.history[i].time - query.history[i - 1].time > 1000);
  return query.history.map((point, i) => (isWhole(i) ? rate(point, i) : null));
}
