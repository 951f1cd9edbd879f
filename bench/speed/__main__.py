"""Measures Weft beside its peers and the machine's limits, and prints a Markdown table.

The sides take turns, and a figure is the median of the rounds' ratios. The status is 1 if a target is missed, if the
two sides' results differ, or if something could not be measured.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from speed import lookup, scaling, training
from speed.models import CHUNK_ROWS, MODELS, ROOT, USUAL_ROWS
from speed.processes import BenchError, progress
from speed.scratch import Bench
from speed.table import Row, render

Benchmark = Callable[[Bench], Iterable[Row]]
BENCHMARKS: dict[str, Benchmark] = {
    **{name: partial(training.compare, name) for name in MODELS},
    "lookup": lookup.compare,
    "threads": scaling.threads,
    "batches": scaling.batches,
    "growth": scaling.growth,
}
# These print their own results. Each has the packages that it needs, and its arguments.
SCRIPTS: dict[str, tuple[list[str], Callable[[Bench], list[object]]]] = {
    "read": (["pyarrow"], lambda bench: [bench.build]),
    "serve": ([], lambda bench: [bench.build, "--scratch", bench.scratch / "serve"]),
    "schedule": ([], lambda bench: [bench.build]),
    "quality": (["numpy", "torch"], lambda bench: ["--weft", bench.build / "weft"]),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse(words: list[str]) -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    scripts = f"Only when named: {', '.join(SCRIPTS)}, the scripts in bench/, which get any arguments after --."
    parser = argparse.ArgumentParser("bench/run", description=__doc__, epilog=scripts)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} [all]")
    add("--build", type=Path, metavar="DIR", help="measures this build, in place of building Weft")
    add("--scratch", type=Path, metavar="DIR", default=cache / "weft-bench", help="keeps peers and data [%(default)s]")
    add("--rounds", type=positive, metavar="N", default=3, help="[3]")
    add(
        "--rows",
        type=positive,
        metavar="N",
        default=USUAL_ROWS,
        help=f"cut to a multiple of {CHUNK_ROWS} [{USUAL_ROWS}]",
    )
    add("--batch", type=positive, metavar="N", help="trains each model and its peers at this batch size")
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:end], argparse.Namespace(rest=words[end + 1 :]))
    for name in args.names:
        if name not in BENCHMARKS and name not in SCRIPTS:
            parser.error(f"there is no benchmark called {name}")
    if args.rows < CHUNK_ROWS:
        parser.error(f"--rows must be at least {CHUNK_ROWS}")
    if args.batch and CHUNK_ROWS % args.batch:
        parser.error(f"--batch must divide {CHUNK_ROWS}")
    return args


def build_weft() -> Path:
    if subprocess.run([ROOT / "scripts" / "build"], check=False).returncode:
        sys.exit("Weft did not build")
    return ROOT / os.environ.get("WEFT_BUILD", "build")


def measure(name: str, bench: Bench) -> list[Row]:
    progress(f"measuring {name}")
    rows: list[Row] = []
    try:
        for row in BENCHMARKS[name](bench):
            progress("; ".join(filter(None, row.cells())))
            rows.append(row)
    except BenchError as error:
        bench.notes.append(f"{name}: {error}")
        rows.append(Row(name, problem="not measured"))
    return rows


def launch(name: str, bench: Bench, rest: list[str]) -> bool:
    packages, arguments = SCRIPTS[name]
    try:
        python = bench.python(*packages)
    except BenchError as error:
        progress(f"{name}: {error}")
        return False
    command = [python, ROOT / "bench" / name, *arguments(bench), *rest]
    return subprocess.run([str(word) for word in command], check=False).returncode == 0


def main() -> int:
    args = parse(sys.argv[1:])
    build = args.build.resolve() if args.build else build_weft()
    if not (build / "weft").is_file():
        sys.exit(f"{build} holds no build of Weft")
    bench = Bench(build, args.scratch.resolve(), args.rounds, args.rows - args.rows % CHUNK_ROWS, args.batch)
    names = args.names or list(BENCHMARKS)
    rows = [row for name in names if name in BENCHMARKS for row in measure(name, bench)]
    if rows:
        print(render(bench.describe(), rows, bench.notes), flush=True)
    launched = [launch(name, bench, args.rest) for name in names if name in SCRIPTS]
    return int(not all([*(row.passes() for row in rows), *launched]))


if __name__ == "__main__":
    sys.exit(main())
