"""Failures reach Python as Spark's exception classes, and leave the session usable."""

from functools import reduce

import pytest
from pyspark import errors
from pyspark.sql import functions as F


@pytest.mark.parametrize(
    ("query", "kind", "condition"),
    [
        ("SELEC 1", errors.ParseException, "PARSE_SYNTAX_ERROR"),
        ("SELECT * FROM absent", errors.AnalysisException, "TABLE_OR_VIEW_NOT_FOUND"),
        ("SELECT absent(1)", errors.AnalysisException, "UNRESOLVED_ROUTINE"),
        ("SELECT * FROM parquet.`/no/such/folder`", errors.AnalysisException, "PATH_NOT_FOUND"),
        ("SELECT 1 / id FROM range(1)", errors.ArithmeticException, "DIVIDE_BY_ZERO"),
        ("SELECT CAST('x' AS INT)", errors.NumberFormatException, "CAST_INVALID_INPUT"),
        ("SELECT CAST('x' AS DATE)", errors.DateTimeException, "CAST_INVALID_INPUT"),
        ("SELECT array(1)[1]", errors.ArrayIndexOutOfBoundsException, "INVALID_ARRAY_INDEX"),
        ("SET spark.sql.ansi.enabled = maybe", errors.IllegalArgumentException, "INVALID_CONF_VALUE.TYPE_MISMATCH"),
    ],
)
def test_class_and_condition(spark, query, kind, condition):
    with pytest.raises(kind) as raised:
        spark.sql(query).collect()
    assert raised.value.getCondition() == condition
    assert spark.range(2).count() == 2


def test_a_misspelt_column_gets_suggestions(spark):
    with pytest.raises(errors.AnalysisException) as raised:
        spark.sql("SELECT 1 AS pressure, 2 AS temperature").select("temprature").collect()
    assert raised.value.getMessageParameters() == {
        "objectName": "`temprature`",
        "proposal": "`temperature`, `pressure`",
    }


def test_a_long_message_arrives_whole(spark):
    name = "é" * 20_000
    with pytest.raises(errors.AnalysisException) as raised:
        spark.range(1).select(name).collect()
    assert name in str(raised.value)
    assert raised.value.getCondition() == "UNRESOLVED_COLUMN.WITH_SUGGESTION"


def test_a_message_that_swells_in_headers_arrives_whole(spark):
    # Each byte becomes a replacement character of three, and each of those is percent-encoded. gRPC refuses
    # headers between 8 and 16 KB at random.
    for _ in range(10):
        with pytest.raises(errors.SparkRuntimeException, match=r"\ufffd{900}"):
            spark.sql("SELECT raise_error(repeat(string(X'FF'), 900))").collect()


def test_a_message_may_quote_bytes_that_are_not_text(spark):
    with pytest.raises(errors.NumberFormatException):
        spark.sql("SELECT CAST(CAST(X'FF' AS STRING) AS INT)").collect()


@pytest.mark.parametrize(
    ("action", "name"),
    [
        (lambda df: df.mapInArrow(lambda batches: batches, df.schema, barrier=True).collect(), "Barrier execution"),
        (lambda df: df.write.bucketBy(2, "id").saveAsTable("bucketed"), "bucketBy"),
        (lambda df: df.sparkSession.conf.set("spark.sql.caseSensitive", True) or df.select("ID").collect(), "caseSens"),
    ],
)
def test_what_is_missing_is_refused_by_name(spark, action, name):
    with pytest.raises(errors.UnsupportedOperationException, match=name):
        action(spark.range(1))


def test_a_column_of_an_unrelated_dataframe_is_refused(spark):
    with pytest.raises(errors.AnalysisException, match="CANNOT_RESOLVE_DATAFRAME_COLUMN"):
        spark.range(1).select(spark.range(2).id).collect()


def test_a_stream_cannot_be_collected(spark):
    with pytest.raises(errors.AnalysisException, match=r"must be executed with writeStream\.start"):
        spark.readStream.format("rate").load().collect()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT " + "(" * 50_000 + "1" + ")" * 50_000,
        "SELECT " + "+".join(["id"] * 50_000) + " FROM range(1)",
        " UNION ALL ".join(["SELECT 1"] * 50_000),
        "WITH t0 AS (SELECT 1)"
        + "".join(f", t{n + 1} AS (SELECT * FROM t{n})" for n in range(5_000))
        + " SELECT * FROM t5000",
    ],
    ids=["parentheses", "sum", "union", "common tables"],
)
def test_a_query_too_deep_for_the_stack_is_refused(spark, query):
    with pytest.raises(errors.PySparkException, match=r"(?i)deep"):
        spark.sql(query).collect()


def test_the_deepest_view_that_is_allowed_runs(spark):
    spark.range(1).createTempView("deep")
    with pytest.raises(errors.AnalysisException, match="HEADRACE_QUERY_TOO_DEEP"):
        for _ in range(20):
            steps = reduce(lambda df, _: df.withColumn("id", F.col("id") + 1).limit(1), range(60), spark.table("deep"))
            steps.createOrReplaceTempView("deep")
    assert spark.table("deep").first().id == 12 * 60
