"""Finds the server and gives it its surroundings. `main` is the `headrace` command of the wheel."""

import os
import shutil
import signal
import sys
from pathlib import Path

# Only a wheel has this folder. It is laid out as a prefix: bin, lib, share.
PACKAGED_SERVER = Path(__file__).resolve().with_name("server")
# Debian and Arch, Red Hat, SUSE, and others.
SYSTEM_CERTIFICATES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
SYSTEM_TERMINALS = "/etc/terminfo:/lib/terminfo:/usr/share/terminfo"


def find_executable() -> str:
    """$HEADRACE_EXECUTABLE, else the server in this package, the one built in this checkout, or the one on PATH."""
    if chosen := os.environ.get("HEADRACE_EXECUTABLE"):
        return chosen
    built = Path(__file__).resolve().parents[2] / "build" / "bin" / "headrace"
    for candidate in (PACKAGED_SERVER / "bin" / "headrace", built, "headrace"):
        if found := shutil.which(candidate):
            return str(found)
    raise FileNotFoundError("There is no `headrace` on PATH. Build it with ./dev build.")


def server_environment() -> dict[str, str]:
    """This process's variables, and defaults for those that it lacks."""
    defaults = {"PYSPARK_PYTHON": sys.executable}
    if PACKAGED_SERVER.is_dir():
        # The packaged libraries know no folder of this machine. OpenSSL, for Kafka, reads the first variable.
        known = (os.environ.get("SSL_CERT_FILE", ""), *SYSTEM_CERTIFICATES)
        certificates = next(filter(os.path.isfile, known), str(PACKAGED_SERVER / "ssl" / "cacert.pem"))
        defaults |= {"SSL_CERT_FILE": certificates, "AWS_CA_BUNDLE": certificates, "TERMINFO_DIRS": SYSTEM_TERMINALS}
    return {**os.environ, **{name: value for name, value in defaults.items() if not os.environ.get(name)}}


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(PACKAGED_SERVER / "bin" / "headrace", ["headrace", *sys.argv[1:]], server_environment())
