"""Seeded random streaming queries, with their data and batching.

A query is PySpark source text. Every input and every inner stage has the columns k, t and v, so any stage can follow
any other. No result depends on the order of the rows within a batch, which Spark does not define.
"""

import random
from dataclasses import dataclass

from casekit import NO_DATA_BATCHES_OFF, Case, Stream, Table
from pyspark.sql import functions as F

SCHEMA = "k string, t timestamp, v int"
LABELS = Table("k string, weight int", [("a", 1), ("a", 2), ("b", 3), ("z", 4), (None, 5)])
KEYS = ["a", "a", "a", "b", "b", "b", "c", None]
FILTERS = [
    "v > 1",
    "k IS NOT NULL",
    "k <> 'b' OR v IS NULL",
    "t >= timestamp_seconds(105)",
    "v < 5 AND second(t) <> 50",
]
AGGREGATES = [
    "count(*)",
    "count(v)",
    "sum(v)",
    "min(v)",
    "max(v)",
    "count_if(v > 2)",
    "approx_count_distinct(v)",
    "size(collect_set(v))",
]
FINAL_AGGREGATES = [*AGGREGATES, "avg(v)", "var_pop(v)", "sort_array(collect_list(v))", "percentile_approx(v, 0.5)"]
JOIN_TYPES = ["inner", "leftOuter", "rightOuter", "fullOuter", "leftSemi"]

# The stages of a query, from its sources to its sink.
APPEND_SHAPES = [
    *[["window"], ["session"], ["dedup"], ["dedup_by_key"], ["union", "window"]] * 2,
    *[["interval_join"]] * 7,
    *[["equal_time_join"], ["window_join"], ["interval_join", "window"], ["window", "window"]] * 2,
    ["aggregates_joined"],
    ["by_time"],
    ["key_join"],
    ["limit"],
    ["static_join"],
    ["window_of_window"],
    ["window", "limit"],
    ["window", "dedup"],
    ["window", "interval_join"],
    ["window", "union", "window"],
    ["session", "window"],
    ["window", "session"],
    ["dedup", "window"],
    ["dedup", "session"],
    ["dedup", "interval_join"],
    ["dedup_by_key", "window"],
    ["static_join", "window"],
    ["static_join", "interval_join"],
    ["window", "static_join"],
    ["union", "dedup"],
    ["union", "session"],
    ["union", "interval_join"],
    ["interval_join", "dedup"],
    ["interval_join", "interval_join"],
    ["equal_time_join", "window"],
]
AGGREGATE_SHAPES = [
    *[["window"], ["by_key"]] * 2,
    ["by_time"],
    ["dedup", "window"],
    ["dedup_by_key", "by_key"],
    ["static_join", "by_key"],
    ["union", "window"],
]
SHAPES = {
    "append": APPEND_SHAPES,
    "update": [*AGGREGATE_SHAPES, ["dedup"], ["dedup_by_key"]],
    "complete": [*AGGREGATE_SHAPES, ["session"], ["session"], ["session"]],
}


@dataclass(frozen=True)
class RandomQuery:
    text: str
    inputs: dict[str, Stream | Table]
    mode: str
    conf: dict[str, str]
    restart: bool

    def case(self) -> Case:
        namespace = {"F": F}
        exec(self.text, namespace)
        return Case(namespace["query"], self.inputs, self.mode, self.conf, may_be_refused=True)

    def __str__(self) -> str:
        """All that the answer depends on."""
        lines = [self.text, f"mode: {self.mode}, restart: {self.restart}, conf: {self.conf}"]
        for name, spec in self.inputs.items():
            if isinstance(spec, Table):
                lines.append(f"table {name} ({spec.schema}): {spec.rows}")
            else:
                lines.append(f"stream {name} ({spec.schema}), file_per_row={spec.file_per_row}, options={spec.options}")
                lines += [f"    step {number}: {rows}" for number, rows in enumerate(spec.steps)]
        return "\n".join(lines)


class _Builder:
    """Each stage takes the name of a frame, and whether it is the last, and returns the name of its result."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.pick = rng, rng.choice
        self.lines: list[str] = []
        self.inputs: dict[str, Stream | Table] = {}
        self.step_count = self.pick([2, 3, 3])
        self.start = self.pick([100] * 9 + [0])
        self.files_per_batch = self.pick([None, None, None, 3, 4])
        if self.files_per_batch:
            self.step_count = 2

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def let(self, expression: str) -> str:
        name = f"f{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def time(self, step: int) -> float | None:
        """Mostly multiples of five seconds, as windows, delays and bounds are, so that ties are common."""
        if self.chance(0.05):
            return None
        seconds = self.start + 15 * step + self.pick([-20, -15, -10, -5, -5, 0, 0, 0, 5, 5, 10, 10, 15])
        return round(seconds + self.pick([0] * 12 + [0.001, -0.001, 0.000001, -0.000001, 0.0015, 2, 3]), 6)

    def rows(self, step: int, one_time_per_key: bool) -> list[tuple]:
        if step > 0 and self.chance(0.08):
            return []
        times = {key: self.time(step) for key in dict.fromkeys(KEYS)}
        keys = self.rng.choices(KEYS, k=self.rng.randint(3, 8))
        return [(k, times[k] if one_time_per_key else self.time(step), self.pick([None, *range(1, 7)])) for k in keys]

    def source(self, watermark: bool = True, one_time_per_key: bool = False) -> str:
        streams = [name for name, spec in self.inputs.items() if isinstance(spec, Stream)]
        if streams and self.chance(0.25):
            name = self.pick(streams)
        else:
            name = f"s{len(streams)}"
            steps = [self.rows(step, one_time_per_key) for step in range(self.step_count)]
            options = {"maxFilesPerTrigger": str(self.files_per_batch)} if self.files_per_batch else {}
            self.inputs[name] = Stream(SCHEMA, steps, options=options, file_per_row=bool(options))
        if watermark and self.chance(0.96):
            name = self.let(f'{name}.withWatermark("t", "{self.pick([0, 0, 5, 5, 10])} seconds")')
        return self.maybe_stateless(name)

    def maybe_stateless(self, frame: str) -> str:
        if self.chance(0.15):
            frame = self.let(f'{frame}.where("{self.pick(FILTERS)}")')
        if self.chance(0.08):
            frame = self.let(f'{frame}.selectExpr("k", "t", "{self.pick(["v + 1", "coalesce(v, 0)", "v % 3"])} AS v")')
        return frame

    def window_of(self, column: str) -> str:
        sizes = self.pick([[10], [10], [5], [20], [10, 5], [15, 10], [10, 10, 5], [20, 10, 3]])
        return f'F.window("{column}", ' + ", ".join(f'"{size} seconds"' for size in sizes) + ")"

    def aggregate(self, frame: str, keys: list[str], last: bool, time: str = "t") -> str:
        calls = self.rng.sample(FINAL_AGGREGATES, 2) if last else [f"int({self.pick(AGGREGATES)})"]
        columns = ", ".join(f'F.expr("{call}").alias("{name}")' for call, name in zip(calls, "vw", strict=False))
        frame = self.let(f"{frame}.groupBy({', '.join(keys)}).agg({columns})")
        key = "k" if '"k"' in keys else "'a' AS k"
        return frame if last else self.let(f'{frame}.selectExpr("{key}", "{time} AS t", "v")')

    def maybe_key(self) -> list[str]:
        return ['"k"'] if self.chance(0.75) else []

    def by_key(self, frame: str, last: bool) -> str:
        return self.aggregate(frame, self.maybe_key(), last, "timestamp_seconds(100)")

    def by_time(self, frame: str, last: bool) -> str:
        return self.aggregate(frame, ['"t"', *self.maybe_key()], last)

    def window(self, frame: str, last: bool) -> str:
        return self.aggregate(frame, [self.window_of("t"), *self.maybe_key()], last, "window_time(window)")

    def window_of_window(self, frame: str, last: bool) -> str:
        frame = self.let(f'{frame}.groupBy({self.window_of("t")}, "k").agg(F.sum("v").alias("v"))')
        return self.aggregate(frame, [self.window_of("window"), *self.maybe_key()], last, "window_time(window)")

    def session(self, frame: str, last: bool) -> str:
        per_row = """F.expr("CASE WHEN v > 3 THEN '10 seconds' WHEN v > 1 THEN '5 seconds' ELSE '0 seconds' END")"""
        gap = self.pick(['"5 seconds"', '"10 seconds"', '"3 seconds"', per_row])
        return self.aggregate(frame, [f'F.session_window("t", {gap})', '"k"'], last, "window_time(session_window)")

    def keep_key_and_time(self, frame: str) -> str:
        """Which duplicate survives is not defined, so its value must not show."""
        return self.let(f'{frame}.selectExpr("k", "t", "2 AS v")')

    def dedup(self, frame: str, last: bool) -> str:
        method = self.pick(["dropDuplicates", "dropDuplicatesWithinWatermark"])
        if self.chance(0.3):
            return self.let(f"{frame}.{self.pick([method, 'distinct'])}()")
        return self.keep_key_and_time(self.let(f'{frame}.{method}(["k", "t"])'))

    def dedup_by_key(self, frame: str, last: bool) -> str:
        """Needs a source in which a key has one time per step."""
        method = self.pick(["dropDuplicates", "dropDuplicatesWithinWatermark", "dropDuplicatesWithinWatermark"])
        return self.keep_key_and_time(self.let(f'{frame}.{method}(["k"])'))

    def limit(self, frame: str, last: bool) -> str:
        """Only the number of rows is defined."""
        count = self.rng.randint(1, 9)
        if any(".groupBy(" in line for line in self.lines):
            # Under limit(1) Spark removes an aggregate whose values nobody reads, as if the stream were a table. It
            # then emits a window that is still open, and takes the watermark from whichever row comes first.
            count = max(count, 2)
        return self.let(f'{frame}.limit({count}).selectExpr("1 AS one")')

    def union(self, frame: str, last: bool) -> str:
        return self.let(f"{frame}.union({self.source()})")

    def static_join(self, frame: str, last: bool) -> str:
        self.inputs["labels"] = LABELS
        how = self.pick(["inner", "inner", "leftOuter", "leftOuter", "leftSemi", "leftAnti", "rightOuter"])
        left, right = ("labels", frame) if how == "rightOuter" else (frame, "labels")
        value = "v" if how in ("leftSemi", "leftAnti") else "v + weight AS v"
        return self.let(f'{left}.join({right}, "k", "{how}").selectExpr("k", "t", "{value}")')

    def join(self, left: str, terms: list[str], last: bool, types: list[str] = JOIN_TYPES) -> str:
        right = self.let(f'{self.source()}.selectExpr("k AS rk", "t AS rt", "v AS rv")')
        if self.chance(0.35):
            terms = [*terms, self.pick(["v > 2", "rv > 2", "v <= rv", "v + rv <> 6", "(v > 3 OR rv > 3)", "k <> 'c'"])]
        how = self.pick(types)
        # Where `v > 2` stays in an outer join's condition, Spark takes it for a bound on the event time: two seconds
        # after the epoch. It then never evicts that side or pads its rows, a fault that Headrace does not copy.
        for column in {"leftOuter": ["v"], "rightOuter": ["rv"], "fullOuter": ["v", "rv"]}.get(how, []):
            terms = [f"{column} IN (3, 4, 5, 6)" if term == f"{column} > 2" else term for term in terms]
        frame = self.let(f'{left}.join({right}, F.expr("{" AND ".join(terms)}"), "{how}")')
        if last and how != "leftSemi" and self.chance(0.15):
            return self.let(f'{frame}.where("{self.pick(["v > 1", "rv > 1", "rk IS NULL"])}")')
        if last or how == "leftSemi":
            return frame
        time = self.pick(["t", "rt"])
        return self.let(f'{frame}.selectExpr("coalesce(k, rk) AS k", "{time} AS t", "coalesce(rv, v) AS v")')

    def equal_keys(self) -> str:
        return self.pick(["k = rk"] * 5 + ["k <=> rk"])

    def interval_join(self, frame: str, last: bool) -> str:
        before, after = (f"INTERVAL {self.pick(seconds)} SECONDS" for seconds in ([0, 5, 10], [5, 10, 15]))
        above, below = self.pick([">", ">="]), self.pick(["<", "<="])
        lower = self.pick([f"rt {above} t - {before}", f"rt + {before} {above} t", f"t {below} rt + {before}"])
        upper = self.pick([f"rt {below} t + {after}", f"rt - {after} {below} t", f"t + {after} {above} rt"])
        unusual = [[lower], [upper], [lower, upper, "rt < t + INTERVAL 8 SECONDS"]]
        bounds = self.pick([[lower, upper]] * 10 + [[f"rt BETWEEN t - {before} AND t + {after}"]] * 3 + unusual)
        return self.join(frame, [self.equal_keys(), *bounds], last)

    def equal_time_join(self, frame: str, last: bool) -> str:
        return self.join(frame, self.pick([[self.equal_keys(), "t = rt"], ["rt = t"]]), last)

    def key_join(self, frame: str, last: bool) -> str:
        return self.join(frame, [self.equal_keys()], last, ["inner"] * 10 + JOIN_TYPES)

    def join_on_window(self, frame: str, side: str) -> str:
        left, right = self.let(frame + side.format("v")), self.let(self.source() + side.format("rv"))
        keys = self.pick(['["k", "window"]', '["window", "k"]'])
        return self.let(f'{left}.join({right}, {keys}, "{self.pick(JOIN_TYPES)}")')

    def window_join(self, frame: str, last: bool) -> str:
        return self.join_on_window(frame, f'.select("k", {self.window_of("t")}, F.col("v").alias("{{}}"))')

    def aggregates_joined(self, frame: str, last: bool) -> str:
        return self.join_on_window(frame, f'.groupBy("k", {self.window_of("t")}).agg(F.sum("v").alias("{{}}"))')


def generate(seed: int, number: int) -> RandomQuery:
    """The same seed and number always give the same query."""
    builder = _Builder(random.Random(f"{seed}/{number}"))
    mode = builder.pick(["append"] * 8 + ["update", "complete"])
    shape = builder.pick(SHAPES[mode])
    # Spark stops reading at a limit, so a watermark right below one would depend on the order of the rows.
    frame = builder.source(watermark=shape[0] != "limit", one_time_per_key=shape[0] == "dedup_by_key")
    for stage in shape[:-1]:
        frame = builder.maybe_stateless(getattr(builder, stage)(frame, last=False))
    frame = getattr(builder, shape[-1])(frame, last=True)
    if builder.chance(0.06):  # likely to be refused
        mode = builder.pick(list(SHAPES))

    conf = {"spark.sql.shuffle.partitions": "1"}
    if builder.chance(0.3):
        conf |= NO_DATA_BATCHES_OFF
    if builder.chance(0.35):
        conf["spark.sql.streaming.multipleWatermarkPolicy"] = "max"
    text = "\n    ".join([f"def query({', '.join(builder.inputs)}):", *builder.lines, f"return {frame}"])
    return RandomQuery(text, builder.inputs, mode, conf, restart=builder.chance(0.2))
