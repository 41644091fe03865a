"""Builds the tree with clang's sanitizers, each set in a folder of its own under build/."""

import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SUPPRESSIONS = Path(__file__).with_name("thread_sanitizer.supp")
# One build serves both the fuzzers and the test suite.
SANITIZERS = {"address": "address,undefined,fuzzer-no-link", "thread": "thread"}

# Arrow, RocksDB, gRPC and librdkafka are prebuilt, so the sanitizers see only half of what passes through them.
OPTIONS = {
    "ASAN_OPTIONS": "detect_container_overflow=0:allocator_may_return_null=1:abort_on_error=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": f"ignore_noninstrumented_modules=1:halt_on_error=1:suppressions={SUPPRESSIONS}",
}


def build(kind, *targets):
    """Returns the build's folder."""
    folder, toolchain = ROOT / "build" / kind, Path(sys.prefix)
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": toolchain,
        "CMAKE_C_COMPILER": toolchain / "bin/clang",
        "CMAKE_CXX_COMPILER": toolchain / "bin/clang++",
        "HEADRACE_SANITIZERS": SANITIZERS[kind],
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *definitions], check=True)
    subprocess.run(["ninja", "-C", folder, "-j", str(os.cpu_count()), "-k", "0", *targets], check=True)
    return folder


def prepare_to_run():
    """For this process's children. Instrumented frames are several times as large, so stacks grow too."""
    os.environ.update(OPTIONS)
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # the sanitizers know nothing of its own allocator
    _, most = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 20 if most == resource.RLIM_INFINITY else most, most))
