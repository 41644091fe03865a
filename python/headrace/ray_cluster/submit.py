"""`headrace run --deploy-mode cluster`: runs the same command as a Ray job, which outlives this process."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from headrace.channel import die_with_server, server_socket

POLLING_SECONDS = 0.5


def stage(script: Path, py_files: list[Path], folder: Path) -> None:
    """The job gets its script, the modules beside it and the --py-files, and no data."""
    for path in {script, *script.parent.glob("*.py"), *py_files}:
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)


def entrypoint(program: str, arguments: list[str]) -> str:
    return f'exec "$(command -v headrace || echo {shlex.quote(program)})" {shlex.join(arguments)}'


async def show_output(client: Any, job: str) -> None:
    """Until the job ends. get_job_logs() would send the whole log at every call."""
    async for lines in client.tail_job_logs(job):
        print(lines, end="", flush=True)


def follow(client: Any, job: str) -> int:
    asyncio.run(show_output(client, job))
    while not (status := client.get_job_status(job)).is_terminal():
        time.sleep(POLLING_SECONDS)
    return 0 if status == "SUCCEEDED" else client.get_job_info(job).driver_exit_code or 1


def submit(request: dict[str, Any]) -> int:
    from ray.job_submission import JobSubmissionClient

    script, py_files = Path(request["script"][0]).resolve(), [Path(file).resolve() for file in request["py_files"]]
    arguments = ["run", "--ray=auto", *request["flags"], *(f"--py-files=./{file.name}" for file in py_files)]
    client = JobSubmissionClient(request["address"])
    with tempfile.TemporaryDirectory() as folder:
        stage(script, py_files, Path(folder))
        job = client.submit_job(
            entrypoint=entrypoint(request["program"], [*arguments, f"./{script.name}", *request["script"][1:]]),
            runtime_env={"working_dir": folder, "config": {"eager_install": False}},
            metadata={"name": script.name},
        )
    print(f"Submitted the Ray job {job}. It goes on if this command ends; `ray job stop {job}` stops it.", flush=True)
    return follow(client, job) if request["waits"] else 0


def main() -> int | str:
    die_with_server(server_socket())
    try:
        return submit(json.loads(os.environ["HEADRACE_SUBMISSION"]))
    except ImportError:
        return f"headrace: {sys.executable} has no Ray. Install Headrace with its extra `ray`."
    except (OSError, RuntimeError, ValueError) as error:
        return f"headrace: the job cannot be submitted or followed: {error}"
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
