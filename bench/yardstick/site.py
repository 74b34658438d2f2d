"""The files and the certificate that all the servers of a workload share."""

from pathlib import Path

from .commands import call
from .workloads import Workload

PLAINTEXT = b"Hello, World!"


class Site:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.root = folder / "files"
        self.certificate = folder / "certificate.pem"
        self.key = folder / "key.pem"

        self.root.mkdir()
        (self.root / "plaintext").write_bytes(PLAINTEXT)
        if workload.kind == "bulk":
            (self.root / "bulk").write_bytes(bytes(i % 251 for i in range(workload.size)))
        # h2o gives up root before it serves them.
        for path in (folder, self.root, *self.root.iterdir()):
            path.chmod(0o755 if path.is_dir() else 0o644)

        if workload.protocol == "https":
            call(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                  "-nodes", "-days", "7", "-subj", "/CN=localhost",
                  "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1",
                  "-keyout", self.key, "-out", self.certificate], timeout=30)
