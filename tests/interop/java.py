"""Builds the Java programs in driver/ against a version of Redisson."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

NEWEST = "4.8.0"
OLDEST = "3.13.6"

PROJECT = Path(__file__).parent / "driver"


def java_command(version: str, main_class: str) -> list[str]:
    """The command that runs a class, less its arguments. Redisson logs to its stderr."""
    level = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", level, "-cp", _classpath(version), main_class]


@functools.cache
def _classpath(version):
    output = PROJECT / "target" / version
    sources = [PROJECT / "pom.xml", *sorted((PROJECT / "src").rglob("*.java"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    libraries = output / f"{digest[:16]}.classpath"
    if not libraries.exists():
        goals = ["compile", "dependency:build-classpath"]
        settings = [f"-Dredisson.version={version}", f"-Dmdep.outputFile={libraries}"]
        for stale in output.glob("*.classpath"):
            stale.unlink()
        subprocess.run(["mvn", "-B", "-q", *settings, *goals], cwd=PROJECT, check=True)
    return os.pathsep.join([str(output / "classes"), libraries.read_text()])
