"""Writes docs/reference.md, from the server's own help and the tables that define its settings.

./dev build && ./dev run python -m tools.reference
"""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from tools.servers import ROOT

PAGE = ROOT / "docs/reference.md"
SESSION_SETTINGS = ROOT / "src/common/known_settings.cc"
S3_SETTINGS = ROOT / "src/storage/s3/bucket_settings.cc"
STRING = r'"((?:[^"\\]|\\.)*)"'
VALUES = {
    "kText": "text",
    "kBoolean": "boolean",
    "kInteger": "integer",
    "kPositive": "1 or more",
    "kPartitionCount": "1 to 65,536",
    "kBytes": "size",
    "kDuration": "time",
    "kTimeZone": "region or offset; by default the machine's",
    "kFixed": "only the default",
}

INTRODUCTION = """\
# Reference

<!-- tools/reference.py writes this page. -->

## Commands
"""
ABOUT_SETTINGS = """\
## Settings

Give them with `--conf`, the session builder, `spark.conf.set` or `SET`. A size is like `64m`, and a time like `10s`.
The pages on the UI, security, S3 and Delta have a few more.
Other names are kept and have no effect, but unknown `spark.headrace.*` names and `spark.sql.legacy.*` switches are
refused.
"""
ABOUT_S3 = """\
### S3

These follow `fs.s3a.` or `spark.hadoop.fs.s3a.`, and [hold for the whole server](object-storage.md#settings).
"""


@dataclass(frozen=True)
class Setting:
    key: str
    description: str
    type: str
    default: str = ""
    choices: str = ""


def commands(*path: str) -> Iterator[str]:
    """A section for the command, or for each of its subcommands."""
    text = subprocess.check_output([ROOT / "build/bin/headrace", *path, "--help"], text=True)
    if subcommands := re.findall(r"^  (\w+)", text.partition("SUBCOMMANDS:")[2], re.MULTILINE):
        for name in subcommands:
            yield from commands(*path, name)
        return
    summary, *lines = [line.rstrip() for line in text.splitlines() if line.strip() and "--help" not in line]
    usage = "\n".join(lines).replace(f"{ROOT}/build/bin/", "")
    yield f"### headrace {' '.join(path)}\n\n{summary}.\n\n```\n{usage}\n```\n"


def table_in(source: str) -> str:
    return source.partition(" kSettings[] = {\n")[2].partition("\n};")[0]


def entries(table: str) -> Iterator[list[str]]:
    """The fields of each entry: names, and strings without their quotes."""
    for entry in re.finditer(rf"\{{(?:{STRING}|[\w\s,])*\}}", table):
        fields = re.finditer(rf"(?:{STRING}\s*)+|\w+", entry[0])
        yield ["".join(re.findall(STRING, field[0]) or field[0]) for field in fields]


def session_settings() -> dict[str, list[Setting]]:
    """By heading."""
    _, *parts = re.split(r"^ *// (.*)\n", table_in(SESSION_SETTINGS.read_text()), flags=re.MULTILINE)
    groups = zip(parts[::2], parts[1::2], strict=True)
    return {heading: [Setting(*fields) for fields in entries(table)] for heading, table in groups}


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def row_of(setting: Setting) -> list[str]:
    values = ", ".join(map(code, setting.choices.split("|"))) or VALUES[setting.type]
    return [code(setting.key), code(setting.default), values, setting.description]


def page() -> str:
    sections = [INTRODUCTION, *commands(), ABOUT_SETTINGS]
    for heading, settings in session_settings().items():
        rows = [row_of(setting) for setting in settings if not setting.description.startswith("Internal:")]
        sections += [f"### {heading}\n", markdown_table(["Setting", "Default", "Values", "Meaning"], rows)]
    s3 = entries(table_in(S3_SETTINGS.read_text()))
    rows = [[code(name), code(default), description] for name, description, default in s3]
    return "\n".join([*sections, ABOUT_S3, markdown_table(["Setting", "Default", "Meaning"], rows)])


if __name__ == "__main__":
    PAGE.write_text(page())
