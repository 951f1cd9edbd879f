"""Starting jobs under mpirun. It listens on every interface, so each job gets a network of its own."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import time
import unittest
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import BUILD, HANG_SECONDS, WEFT, CommandTest

# Ranks outnumber the cores. Naming the transports spares each job the search for network cards.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"]
SETTINGS = {"pml": "ob1", "btl": "self,vader", "mpi_yield_when_idle": "1", "odls_base_sigkill_timeout": "0"}

# Scripts that start a rank. The first hides its status from mpirun, which would kill the others.
NOTE_STATUS = '"$@"; echo $? > "$JOB/status.$OMPI_COMM_WORLD_RANK"'
NOTE_PROCESS = 'echo $$ > "$JOB/process.$OMPI_COMM_WORLD_RANK"; exec "$@"'

Words = Sequence[str | Path]


@functools.cache
def private_network() -> list[str]:
    """The words that run a command in a new network namespace, or none if the system allows no such thing."""
    start = ["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && exec "$@"', "sh"]
    for flags in ("-n", "-rn"):
        if subprocess.run(["unshare", flags, *start, "true"], capture_output=True, check=False).returncode == 0:
            return ["unshare", flags, *start]
    return []


@functools.cache
def obstacle() -> str | None:
    if not (BUILD / "weft-mpi.so").exists():
        return "this build has no MPI module"
    if b"__tsan_init" in WEFT.read_bytes():
        return "ThreadSanitizer cannot follow Open MPI's own threads"
    return None if private_network() else "no network namespace can be made here"


class JobTest(CommandTest):
    def setUp(self) -> None:
        if reason := obstacle():
            raise unittest.SkipTest(reason)
        super().setUp()

    @contextlib.contextmanager
    def launch(self, command: Words, **settings: str) -> Iterator[subprocess.Popen[str]]:
        """Starts a command that runs mpirun, with these of Open MPI's settings."""
        environment = {
            **os.environ,
            **{f"OMPI_MCA_{name}": value for name, value in {**SETTINGS, **settings}.items()},
            "WEFT_MODULE_PATH": str(BUILD),
            "JOB": str(self.folder),
            "TMPDIR": str(self.folder),
            # Open MPI leaks from plugins that it has unloaded by then, so they cannot be named.
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
        }
        with subprocess.Popen(
            [*private_network(), *command],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as job:
            try:
                yield job
            finally:
                job.terminate()

    def run_job(
        self, ranks: int, command: Words, *, status: int = 0, before: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Checks every rank's status. Each first runs the shell commands `before`."""
        for old in self.folder.glob("status.*"):
            old.unlink()
        with self.launch([*MPIRUN, "-np", str(ranks), "sh", "-c", f"{before}\n{NOTE_STATUS}", "sh", *command]) as job:
            out, err = job.communicate(timeout=HANG_SECONDS)
        self.assertEqual([int(path.read_text()) for path in self.folder.glob("status.*")], [status] * ranks, err)
        return subprocess.CompletedProcess(command, status, out, err)

    def on(self, ranks: int, *args: str, status: int = 0, before: str = "") -> subprocess.CompletedProcess[str]:
        return self.run_job(ranks, [WEFT, *args, "--distributed"], status=status, before=before)

    def wait_until(self, job: subprocess.Popen[str], has_happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while not has_happened():
            if job.poll() is not None:
                self.fail(job.communicate()[1])
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def process_of(self, rank: int) -> int:
        """For a job that was started through NOTE_PROCESS."""
        return int((self.folder / f"process.{rank}").read_text())
