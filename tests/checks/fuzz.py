"""Runs libFuzzer on each target in tests/fuzz. Corpora and findings stay in build/address/fuzzing."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import instrumented

LIMITS = ["-timeout=120", "-rss_limit_mb=8192", "-max_len=16384"]


def fuzz(folder, target, seconds):
    work = folder / "fuzzing"
    log = work / f"{target}.log"
    command = [folder / "bin/fuzz", work / "corpus" / target, f"-max_total_time={seconds}", *LIMITS]
    with log.open("w") as output:
        status = subprocess.run(
            [*command, f"-artifact_prefix={work}/{target}-"],
            env=os.environ | {"HEADRACE_FUZZ_TARGET": target},
            stderr=output,
            check=False,
        ).returncode
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last_line if status == 0 else f'FAILED; see {log}'}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    options = parser.parse_args()
    folder = instrumented.build("address", "fuzz", "fuzz_replay")
    instrumented.prepare_to_run()
    corpus = folder / "fuzzing/corpus"
    subprocess.run([folder / "bin/fuzz_replay", "--export", corpus], check=True)
    targets = options.targets or sorted(path.name for path in corpus.iterdir())
    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(list(pool.map(lambda target: fuzz(folder, target, options.seconds), targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
