"""A run's settings, and the scratch folder, which keeps the peers and the data between runs."""

from __future__ import annotations

import hashlib
import platform
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from speed.models import ROOT
from speed.processes import CORES, BenchError, progress, run

# A release of FBGEMM works with one of PyTorch.
REQUIREMENTS = {
    "numpy": "numpy",
    "pyarrow": "pyarrow",
    "tensorflow": "tensorflow-cpu==2.22.1",
    "vowpalwabbit": "vowpalwabbit==9.11.9",
    "torch": "torch==2.14.0",
    "fbgemm": "fbgemm-gpu-cpu==1.9.0",
}
GENERATORS = [ROOT / "bench" / "clicks.py", ROOT / "bench" / "speed" / "data.py"]


@dataclass
class Bench:
    build: Path
    scratch: Path
    rounds: int
    rows: int
    batch: int | None
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def folder(self, name: str) -> Path:
        (self.scratch / name).mkdir(parents=True, exist_ok=True)
        return self.scratch / name

    def python(self, *packages: str) -> Path:
        """An interpreter that has those packages."""
        environment = self.folder("python")
        python = environment / "bin" / "python"
        if not (environment / "bin" / "pip").exists():
            run(sys.executable, "-m", "venv", environment)
        for requirement in (REQUIREMENTS[package] for package in packages):
            stamp = environment / f"installed-{requirement.partition('=')[0]}"
            if not stamp.exists() or stamp.read_text() != requirement:
                progress(f"installing {requirement} in {environment}")
                try:
                    run(python, "-m", "pip", "install", "--disable-pip-version-check", requirement)
                except BenchError as error:
                    raise BenchError(f"{requirement} did not install: {error}") from None
                stamp.write_text(requirement)
            self.used.add(requirement)
        return python

    def data(self, kind: str, rows: int, ids: int = 1_000_000) -> Path:
        """A folder that data.py has filled."""
        version = hashlib.sha256(b"".join(path.read_bytes() for path in GENERATORS)).hexdigest()
        folder = self.folder(f"data/{kind}-{rows}-{ids}")
        stamp = folder / "version"
        if not stamp.exists() or stamp.read_text() != version:
            python = self.python("numpy")
            progress(f"generating {folder}")
            run(python, "-m", "speed.data", kind, rows, ids, folder)
            stamp.write_text(version)
        return folder

    def describe(self) -> str:
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        cpu = named[1] if named else platform.machine()
        memory = int(Path("/proc/meminfo").read_text().split()[1]) / 2**20
        weft = run(self.build / "weft", "--version").output.strip()
        programs = [weft, *sorted(name.replace("==", " ") for name in self.used if "==" in name)]
        return (
            f"{cpu}, {CORES} cores, {memory:.0f} GiB. {', '.join(programs)}. "
            f"Rounds: {self.rounds}. Rows: {self.rows:,}."
        )
