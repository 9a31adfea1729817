"""What Spark needs of this machine, and how to get it."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from harness.base.errors import InputError

OLDEST_JAVA = 17
INSTALL_JAVA = {
    "darwin": "brew install --cask temurin@17",
    "win32": "winget install EclipseAdoptium.Temurin.17.JRE",
}.get(sys.platform, "sudo apt install openjdk-17-jre-headless")
OR_LOCAL = "The local engine needs neither Java nor Spark: --engine local"


def require_pyspark() -> None:
    if find_spec("pyspark") is None:
        raise InputError(f"Spark is not installed. Run: pip install pyspark. {OR_LOCAL}")


def java_version() -> int | None:
    """Of the Java that Spark's launcher would pick: JAVA_HOME's if that is set."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None:
        return None
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else None


def require_java() -> None:
    version = java_version()
    if version is None or version < OLDEST_JAVA:
        where = "in JAVA_HOME" if os.environ.get("JAVA_HOME") else "on the PATH"
        found = f"Java {version}" if version else "none"
        raise InputError(
            f"Spark needs Java {OLDEST_JAVA} or later, and there is {found} {where}. "
            f"Install it with `{INSTALL_JAVA}`. {OR_LOCAL}"
        )
