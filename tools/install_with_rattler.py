"""Creates the conda environment where there is no conda client, with py-rattler from PyPI.

Usage: install_with_rattler.py ENVIRONMENT_YML PREFIX. It needs only a Python 3.9 that has pip or venv.
"""

import asyncio
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def entries(text: str, section: str) -> list[str]:
    """The items of a top-level list. The file is plain enough to need no YAML parser."""
    body = re.search(rf"^{section}:\n((?:[ #].*\n)*)", text, re.MULTILINE)
    return re.findall(r"^ +- (\S+)", body[1] if body else "", re.MULTILINE)


def fetch_rattler(folder: Path) -> None:
    python = sys.executable
    if subprocess.run([python, "-m", "pip", "--version"], capture_output=True, check=False).returncode != 0:
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        python = str(folder / "venv/bin/python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--target", folder / "site", "py-rattler"], check=True)
    sys.path.insert(0, str(folder / "site"))


async def install(text: str, prefix: str) -> None:
    rattler = importlib.import_module("rattler")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(entries(text, "channels"), entries(text, "dependencies"), virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def main() -> int:
    definition, prefix = sys.argv[1:]
    try:
        with tempfile.TemporaryDirectory() as folder:
            fetch_rattler(Path(folder))
            asyncio.run(install(Path(definition).read_text(), prefix))
    except Exception as error:
        print(f"py-rattler failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
