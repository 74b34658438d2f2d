"""Compiles the Java peers and makes their command lines."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from .commands import Failure, call, note
from .paths import JAVA_CLASSES, NETTY_JARS, PEER_SOURCES

JVM = [
    "java", "-XX:+UseSerialGC", "-Xms128m", "-Xmx1g", "-XX:-UsePerfData",
    "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    "-Dio.netty.tryReflectionSetAccessible=true", "-Dio.netty.leakDetection.level=disabled",
    "-Dio.netty.buffer.checkAccessible=false", "-Dio.netty.buffer.checkBounds=false",
]


def class_path() -> str:
    jars = sorted(NETTY_JARS.glob("netty-*.jar"))
    if not jars:
        raise Failure(f"{NETTY_JARS} has no netty-*.jar")
    return os.pathsep.join(map(str, jars))


def version() -> str:
    match = re.search(r"netty-common-([\d.]+\d)", class_path())
    return match[1] if match else "?"


def compiled_classes() -> Path:
    """Compiles the peers, unless the same sources were compiled against the same jars before."""
    sources = sorted(PEER_SOURCES.glob("*.java"))
    digest = hashlib.sha256(class_path().encode() + b"".join(map(Path.read_bytes, sources)))
    classes = JAVA_CLASSES / digest.hexdigest()[:12]
    if not classes.exists():
        note("compiling the Netty peers")
        JAVA_CLASSES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=JAVA_CLASSES) as scratch:
            output = Path(scratch, "classes")
            call(["javac", "-proc:none", "-cp", class_path(), "-d", output, *sources], timeout=300)
            output.replace(classes)
    return classes


def command(main_class: str) -> list[str]:
    return [*JVM, "-cp", f"{compiled_classes()}{os.pathsep}{class_path()}", main_class]
