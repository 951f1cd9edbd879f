"""The parts of scripts/gpu-check that check results. Their commands share one pool, so that they run side by side."""

from __future__ import annotations

import json
import math
import re
import shutil
import sys
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

from jobs import ROOT, Failure, Outcome, Row, Runner, with_host_tables
from sample_data import MODELS, read_graph, write_rows

CONFORMANCE = ROOT / "tests" / "conformance"
# No multiple of a warp, so that kernels meet their edges. The last batch is short.
BATCH, ROWS = 100, 370
LOSS_TOLERANCE = 1e-3
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
MOST_FAILURES_SHOWN = 4

# Each check's name, and why it failed or "" if it passed.
Verdicts = dict[str, str]


def summarize(runner: Runner, what: str, verdicts: Verdicts) -> list[Row]:
    failures = [Row(f"  {name}", why, failed=True) for name, why in verdicts.items() if why]
    total = Row(what, f"{len(verdicts) - len(failures)} of {len(verdicts)} passed", bool(failures) or not verdicts)
    runner.note("\n".join(f"{row.what}: {row.result}" for row in [total, *failures]))
    return [total, *failures[:MOST_FAILURES_SHOWN]]


def list_cases(roots: list[Path]) -> list[tuple[str, Any]]:
    paths = [path for root in roots for path in (sorted(root.rglob("*.json")) if root.is_dir() else [root])]
    files = [(path, json.loads(path.read_bytes())) for path in paths]
    return [
        (f"{path.stem}: {case['name']}", case) for path, cases in files if isinstance(cases, list) for case in cases
    ]


def check_conformance(runner: Runner, pool: Executor, roots: list[Path]) -> list[Row]:
    def check(number: int, case: Any) -> str:
        path = runner.setup.scratch / f"case-{number}.json"
        path.write_text(json.dumps([case]))
        # The flag would override the devices that such a case is about.
        device = [] if re.search(r'"device\\?":|"--device', json.dumps(case)) else ["--device", runner.setup.device]
        outcome = runner.run(sys.executable, "-S", CONFORMANCE / "check", runner.setup.weft, path, "--", *device)
        why = outcome.output.partition(f"{case['name']}: ")[2].partition("\n")[0]
        return (why or outcome.complaint()) if outcome.status else ""

    cases = list_cases(roots)
    verdicts = pool.map(check, range(len(cases)), [case for _, case in cases])
    return summarize(runner, "cases", {f"{i} {name}": why for i, ((name, _), why) in enumerate(zip(cases, verdicts))})


def list_gpu_tests() -> list[str]:
    """The files whose tests can ask for CUDA themselves, and other tests that are named for it."""
    words = []
    for path in sorted((ROOT / "tests").rglob("*.c")):
        text = path.read_text(encoding="utf-8")
        tests = re.findall(r"^\w*TEST\((\w+)\)", text, re.MULTILINE)
        if tests and '#include "tests/cuda/' in text:
            words.append(path.name)
        else:
            words += [test for test in tests if "gpu" in test or "cuda" in test]
    return words


def check_unit_tests(runner: Runner, pool: Executor, words: list[str] | None) -> list[Row]:
    def check(word: str) -> Row:
        outcome = runner.run(runner.setup.programs / "tests" / "unit", word)
        counts = re.search(r"^ +tests +\d+ +(\d+) +(\d+)", outcome.output, re.MULTILINE)
        return Row(word, f"{counts[2]} of {counts[1]} passed" if counts else outcome.complaint(), outcome.status != 0)

    return list(pool.map(check, words or list_gpu_tests())) or [Row("tests", "none was found", failed=True)]


class Sample(NamedTuple):
    name: str
    graph: Path
    split_graph: Path  # with its tables on the host
    data: Path

    def training(self, device: str | None) -> list[object]:
        """Without a device, it is split. The second epoch finds its ids in the tables."""
        graph = [self.graph, "--device", device] if device else [self.split_graph]
        return ["train", *graph, f"--data={self.data}", "--epochs", 2, "--threads", 3, "--no-save", "--json"]


def write_samples(runner: Runner, names: list[str] | None) -> list[Sample]:
    folder = runner.setup.scratch / runner.log.stem
    folder.mkdir()
    samples = []
    for name in names or sorted(path.stem for path in MODELS.glob("*.json")):
        graph = read_graph(name, BATCH)
        sample = Sample(name, folder / f"{name}.json", folder / f"{name}-split.json", write_rows(folder, name, ROWS))
        sample.graph.write_text(json.dumps(graph))
        sample.split_graph.write_text(json.dumps(with_host_tables(graph, runner.setup.device)))
        samples.append(sample)
    return samples


def loss_of(outcome: Outcome) -> float:
    for report in outcome.require_success().objects():
        if report["loss"] is not None:
            return float(report["loss"])
    raise Failure("it reported no finite loss")


def check_samples(runner: Runner, pool: Executor, names: list[str] | None) -> list[Row]:
    def check(sample: Sample, device: str | None) -> str:
        try:
            want, got = (loss_of(runner.run(runner.setup.weft, *sample.training(each))) for each in ("cpu", device))
        except Failure as failure:
            return str(failure)
        return "" if math.isclose(got, want, rel_tol=LOSS_TOLERANCE) else f"loss {got}, but {want} on the CPU"

    samples = write_samples(runner, names)
    ways = {"the CPU's loss": runner.setup.device, "the same with host tables": None}
    started = {what: {each.name: pool.submit(check, each, device) for each in samples} for what, device in ways.items()}
    verdicts = {what: {name: job.result() for name, job in jobs.items()} for what, jobs in started.items()}
    return [row for what in ways for row in summarize(runner, what, verdicts[what])]


def sanitizer_verdict(outcome: Outcome) -> str:
    reports = [line.lstrip("= ") for line in outcome.output.splitlines() if line.startswith("=========")]
    is_clean = any(re.match(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards", line) for line in reports)
    findings = [line for line in reports if line and line != "COMPUTE-SANITIZER" and "SUMMARY" not in line]
    if findings and not is_clean:
        return " ".join(findings[:2])
    if outcome.status:
        lines = [line for line in outcome.output.splitlines() if not line.startswith("=========")]
        return Outcome(outcome.status, "\n".join(lines)).complaint()
    return "" if is_clean else "it printed no summary"


def check_with_sanitizers(runner: Runner, pool: Executor, names: list[str] | None, tools: list[str]) -> list[Row]:
    if not shutil.which("compute-sanitizer"):
        raise Failure("compute-sanitizer is not on the PATH")

    def check(tool: str, sample: Sample) -> str:
        options = ["--tool", tool, "--error-exitcode", 66, "--print-limit", 5, "--show-backtrace", "device"]
        training = [runner.setup.weft, *sample.training(runner.setup.device)]
        return sanitizer_verdict(runner.run("compute-sanitizer", *options, *training))

    samples = write_samples(runner, names)
    started = {tool: {sample.name: pool.submit(check, tool, sample) for sample in samples} for tool in tools}
    verdicts = {tool: {name: job.result() for name, job in jobs.items()} for tool, jobs in started.items()}
    return [row for tool in tools for row in summarize(runner, tool, verdicts[tool])]
