"""The sample models, and generated data with a planted signal for each."""

from __future__ import annotations

import functools
import json
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import ROOT

MODELS = ROOT / "samples" / "models"
CLICK_MODELS = ["lr-ftrl", "fm", "wide-deep", "deepfm", "dlrm", "dcn-v2"]
OTHER_MODELS = ["multislot", "mmoe", "din", "two-tower", "matrix-factorization"]

Click = tuple[int, list[int], list[int]]


@functools.cache
def click_rows(rows: int, seed: int, *, paired: bool = False) -> list[Click]:
    """Labels, counts and tokens. Clicks follow three tokens and a count or, if paired, whether two tokens agree."""
    rng = random.Random(seed)
    made = []
    for _ in range(rows):
        counts, tokens = rng.choices(range(4), k=13), rng.choices(range(4), k=26)
        a, b, c = (tokens[field] % 2 * 2 - 1 for field in (0, 7, 25))
        signal = 2 * a * b if paired else a + b + c + (counts[2] - 1.5) / 2
        made.append((int(rng.gauss(signal, 1) > 0), counts, tokens))
    return made


def as_criteo(rows: list[Click]) -> str:
    return "".join("\t".join(map(str, [label, *counts, *tokens])) + "\n" for label, counts, tokens in rows)


def as_multislot(rows: list[Click]) -> str:
    lines = []
    for label, counts, tokens in rows:
        slots = (f"1 {100 * slot + token}" for slot, token in enumerate(tokens))
        lines.append(" ".join(map(str, [1, label, len(counts), *counts, *slots])) + "\n")
    return "".join(lines)


def census(rows: int, seed: int) -> str:
    """Adult's layout. Income follows the occupation and the hours, and marriage the workclass and the age."""
    rng = random.Random(seed)
    lines = []
    for _ in range(rows):
        age, hours, work, job = rng.randrange(20, 61), rng.randrange(20, 61), rng.randrange(4), rng.randrange(4)
        income = ">50K" if rng.gauss(job - 1.5 + (hours - 40) / 20, 0.5) > 0 else "<=50K"
        marital = "Never-married" if rng.gauss(work - 1.5 + (40 - age) / 20, 0.5) > 0 else "Divorced"
        lines.append(f"{age}, w{work}, 1, e, 9, {marital}, o{job}, r, r, s, 0, 0, {hours}, c, {income}\n")
    return "".join(lines)


def choices(users: int, seed: int) -> str:
    """Each user keeps to one of eight genres. All items are equally popular, so an item alone says nothing."""
    rng = random.Random(seed)
    return "".join(f"u{user} g{user % 8}i{item}\n" for user in range(users) for item in rng.sample(range(12), 8))


def write_histories(folder: Path, users: int) -> None:
    """Leaves train.csv, test.csv and positives.csv there."""
    (folder / "choices").write_text(choices(users, 1))
    subprocess.run([sys.executable, ROOT / "samples" / "make_histories", "choices", "."], cwd=folder, check=True)


def write_rows(folder: Path, name: str, rows: int) -> Path:
    """Data for a few steps of that sample. Histories have about as many rows, but those of at least eight users."""
    path = folder / f"{name}.rows"
    if name in CLICK_MODELS:
        path.write_text(as_criteo(click_rows(rows, 1)))
    elif name == "multislot":
        path.write_text(as_multislot(click_rows(rows, 1)))
    elif name == "mmoe":
        path.write_text(census(rows, 1))
    else:
        write_histories(folder, max(rows // 12, 8))
        (folder / ("positives.csv" if name == "two-tower" else "train.csv")).rename(path)
    return path


def read_graph(name: str, batch_size: int) -> Any:
    graph = json.loads((MODELS / f"{name}.json").read_bytes())
    next(node for node in graph["nodes"] if node["op"] == "read")["batch_size"] = batch_size
    return graph
