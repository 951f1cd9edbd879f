"""Checks and times the CUDA back end on a real GPU, and prints one table. The status is 1 if a row failed.

  conformance   the conformance cases
  unit          the unit tests that use a GPU
  samples       a few steps of each sample model, on the GPU and split, against the CPU's loss
  sanitizer     those steps under compute-sanitizer
  deepfm, dlrm  training beside PyTorch; a row fails if its loss is not PyTorch's, never for its speed
  lookup        lookups beside a plain copy and PyTorch's EmbeddingBag

The first four run side by side, and then the others one at a time. `scripts/gpu-check pack` prepares for a machine
that cannot build Weft.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib.util
import math
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("bench/gpu", "tests/cli")]
import correctness  # noqa: E402
import lookup_rates  # noqa: E402
import train_rates  # noqa: E402
from jobs import ROOT, Failure, Row, Runner, Setup  # noqa: E402

CHECKS, MODELS = ["unit", "samples", "sanitizer", "conformance"], ["deepfm", "dlrm"]
BENCHMARKS = [*MODELS, "lookup"]
WAYS = ["torch", *train_rates.WAYS]
WIDEST_NAME, WIDEST_RESULT = 44, 150


def words_among(choices: Iterable[str]) -> Callable[[str], list[str]]:
    known = sorted(choices)

    def split(text: str) -> list[str]:
        if not set(text.split(",")) <= set(known):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of {', '.join(known)}")
        return text.split(",")

    return split


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", type=words_among(CHECKS + BENCHMARKS), help="all, unless some are named")
    add("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    add("--logs", type=Path, metavar="FOLDER", help="gets a log for each part, and the table [a new temporary one]")
    add("--device", default="cuda", help="cuda:N for another GPU, or cpu to try this script [%(default)s]")
    add("--stand-in", action="store_true", help="runs Weft's kernels on the host, to try this script")
    add("--jobs", type=count, default=len(os.sched_getaffinity(0)), help="checks at a time [%(default)s]")
    add("--timeout", type=count, default=60, metavar="SECONDS", help="for each command [%(default)s]")
    add("--deadline", type=count, metavar="SECONDS", help="for everything; what is left by then fails")
    add("--cases", type=Path, action="append", metavar="PATH", help="a file or folder of cases [tests/conformance]")
    add("--tests", type=lambda text: text.split(","), metavar="WORD,...", help="in unit tests' names or files")
    samples = words_among(path.stem for path in (ROOT / "samples" / "models").glob("*.json"))
    add("--samples", type=samples, metavar="NAME,...", help="of samples/models [all]")
    tools = correctness.SANITIZERS
    add("--tools", type=words_among(tools), default=",".join(tools), metavar="TOOL,...", help="[%(default)s]")
    add("--ways", type=words_among(WAYS), default=",".join(WAYS), metavar="WAY,...", help="to time [%(default)s]")
    add("--profile", action="store_true", help="adds `weft profile` to each model's log")
    add("--batch", type=count, default=8192, help="[%(default)s]")
    add("--steps", type=count, default=64, help="in an epoch [%(default)s]")
    add("--epochs", type=count, default=5, help="of which the first is not timed [%(default)s]")
    add("--table-mib", type=count, default=2048, metavar="MIB", help="for lookups [%(default)s]")
    add("--bags", type=count, default=65536, help="for lookups [%(default)s]")
    args = parser.parse_intermixed_args()
    if args.epochs < 2:
        parser.error("--epochs must be at least 2")
    named = [part for parts in args.parts for part in parts]
    args.parts = [part for part in CHECKS + BENCHMARKS if part in named or not named]
    return args


def find_cublas() -> list[Path]:
    """PyTorch's copy comes first, so that both sides multiply with the same code."""
    torch, nvcc = importlib.util.find_spec("torch"), shutil.which("nvcc")
    roots = [Path(torch.origin).parents[1] / "nvidia"] if torch and torch.origin else []
    roots += [Path(nvcc).resolve().parents[1]] if nvcc else []
    patterns = [f"{folder}/libcublas.so.13" for folder in ("*/lib", "lib64", "targets/*/lib")]
    found = [path for root in [*roots, Path("/usr/local/cuda")] for each in patterns for path in root.glob(each)]
    return [path.parent for path in found[:1]]


def weft_environment(programs: Path, modules: Path) -> dict[str, str]:
    folders = [programs / "lib", *find_cublas(), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    paths = {"WEFT_MODULE_PATH": str(modules), "WEFT_TEST_CUDA": str(modules)}
    return os.environ | paths | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


def hold_gpu(device: str) -> str:
    """Names the GPU. While this process has the driver open, the others need not each start it afresh."""
    if not device.startswith("cuda"):
        return "no GPU in use"
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no CUDA driver"
    name, handle = ctypes.create_string_buffer(256), ctypes.c_int()
    unit = device.partition(":")[2]
    status = driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(handle), int(unit) if unit.isdigit() else 0)
    status = status or driver.cuDeviceGetName(name, len(name), handle)
    return f"CUDA driver error {status}" if status else name.value.decode(errors="replace")


class Parts:
    def __init__(self, args: argparse.Namespace, setup: Setup, pool: Executor) -> None:
        self.args, self.setup, self.pool = args, setup, pool
        self.runners = {part: Runner(setup, part) for part in args.parts}
        self.workload = train_rates.Workload(args.batch, args.steps, args.epochs)
        models = [self.runners[part] for part in args.parts if part in MODELS]
        # These overlap with the checks and with each other, and end before anything is timed.
        self.data = [pool.submit(train_rates.write_data, runner, self.workload) for runner in models[:1]]
        peers = [self.runners[part] for part in args.parts if part in BENCHMARKS and "torch" in args.ways]
        self.warming = [pool.submit(runner.python, "-c", "import torch._dynamo") for runner in peers[:1]]

    def rows_of(self, part: str) -> Iterable[Row]:
        args, runner = self.args, self.runners[part]
        if part == "conformance":
            return correctness.check_conformance(runner, self.pool, args.cases or [correctness.CONFORMANCE])
        if part == "unit":
            return correctness.check_unit_tests(runner, self.pool, args.tests)
        if part == "samples":
            return correctness.check_samples(runner, self.pool, args.samples)
        if part == "sanitizer":
            return correctness.check_with_sanitizers(runner, self.pool, args.samples, args.tools)
        prepared = [job.result() for job in self.data + self.warming]
        if part == "lookup":
            size = lookup_rates.Lookups(args.table_mib, args.bags)
            return lookup_rates.compare_lookups(runner, size, with_torch="torch" in args.ways)
        prepared[0].require_success()
        return train_rates.compare_training(runner, part, self.workload, args.ways + ["profile"] * args.profile)

    def run(self, part: str) -> list[Row]:
        """Whatever goes wrong, the part keeps the rows that it has, and the others go on."""
        start, rows = time.monotonic(), []
        try:
            for row in self.rows_of(part):
                rows.append(row)
                self.runners[part].note(f"{row.what}: {row.result}")
        except Exception as error:
            self.runners[part].note(traceback.format_exc())
            rows.append(Row("could not finish", str(error) if isinstance(error, Failure) else repr(error), failed=True))
        verdict = "FAILED" if any(row.failed for row in rows) else "passed"
        print(f"{part} {verdict} in {time.monotonic() - start:.0f} s", file=sys.stderr)
        return rows


def format_table(results: dict[str, list[Row]]) -> str:
    width = min(max(len(row.what) for rows in results.values() for row in rows), WIDEST_NAME)
    lines = []
    for part, rows in results.items():
        for index, row in enumerate(rows):
            start = f"{'' if index else part:<12}{'FAIL' if row.failed else 'ok':<5}"
            lines.append(f"{start}{row.what:<{width}}  {row.result[:WIDEST_RESULT]}\n")
    return "".join(lines)


def run_parts(args: argparse.Namespace, setup: Setup) -> dict[str, list[Row]]:
    checks = [part for part in args.parts if part in CHECKS]
    with ThreadPoolExecutor(args.jobs) as pool, ThreadPoolExecutor(len(CHECKS)) as side_by_side:
        parts = Parts(args, setup, pool)
        try:
            results = dict(zip(checks, side_by_side.map(parts.run, checks)))
            return results | {part: parts.run(part) for part in args.parts if part in BENCHMARKS}
        finally:
            setup.deadline = 0  # after Ctrl-C, nothing more starts


def main() -> int:
    args = parse_arguments()
    deadline = time.monotonic() + (args.deadline or math.inf)
    logs = args.logs or Path(tempfile.mkdtemp(prefix="weft-gpu-logs-"))
    logs.mkdir(parents=True, exist_ok=True)
    origin = args.programs / "origin"
    programs = origin.read_text().strip() if origin.exists() else "built in place"
    gpu = "the host's stand-in for a GPU" if args.stand_in else hold_gpu(args.device)
    heading = f"{gpu}, {len(os.sched_getaffinity(0))} CPUs; Weft {programs}; logs in {logs}\n"
    with tempfile.TemporaryDirectory(prefix="weft-gpu-") as scratch:
        environment = weft_environment(args.programs, args.programs / ("tests/cuda" if args.stand_in else ""))
        setup = Setup(args.programs, environment, args.device, Path(scratch), logs, args.timeout, deadline)
        results = run_parts(args, setup)
    table = heading + format_table(results)
    print(f"\n{table}", end="")
    (logs / "table.txt").write_text(table, encoding="utf-8")
    return int(any(row.failed for rows in results.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
