// Numbers for people. A missing value is a dash.

const orDash = (format) => (value) => (value === null || value === undefined ? "\u2013" : format(value));
const threeDigits = (value) => String(Number(value.toPrecision(3)));

// `units` are pairs of a size and a suffix, smallest first.
const scaled = (units) =>
  orDash((value) => {
    const [size, suffix] = units.findLast(([least]) => Math.abs(value) >= least * 0.9995) ?? units[0];
    return threeDigits(value / size) + suffix;
  });

const count = scaled([[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"]]);
const bytes = scaled([[1, " B"], [2 ** 10, " KiB"], [2 ** 20, " MiB"], [2 ** 30, " GiB"], [2 ** 40, " TiB"]]);
const duration = scaled([[1, " ms"], [1e3, " s"], [6e4, " min"], [36e5, " h"], [864e5, " d"]]);
const exact = orDash((value) => value.toLocaleString("en"));
const several = (value, one, many = `${one}s`) => `${exact(value)} ${value === 1 ? one : many}`;
const timeOfDay = (time) => new Date(time).toLocaleTimeString("en-GB");
const instant = orDash((time) => `${new Date(time).toISOString().replace("T", " ").replace(/\.\d+Z$/, "")} UTC`);

const nameOf = (query) => query.name ?? `Query ${query.id.slice(0, 8)}`;
const backlogOf = (amount, unit) => (amount === null || amount === undefined ? count(null) : `${count(amount)} ${amount === 1 ? unit.replace(/s$/, "") : unit}`);
