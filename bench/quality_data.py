"""The real sets for bench/quality: as files for Weft, and as tensors, parsed without Weft's help, for PyTorch."""

from __future__ import annotations

import csv
import subprocess
import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

MAKE_HISTORIES = Path(__file__).resolve().parents[1] / "samples" / "make_histories"
HISTORY = 20

Row = list[str]
Columns = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Data:
    train_files: list[Path]
    test_files: list[Path]
    train: Columns
    test: Columns
    ids: int


class Numbering:
    """Gives each token a row of its own. Row 0 stands for no token."""

    def __init__(self) -> None:
        self.rows: dict[Hashable, int] = {}

    def __call__(self, field: Hashable, token: str) -> int:
        return self.rows.setdefault((field, token), len(self.rows) + 1) if token else 0

    def fields(self, rows: Iterable[Row]) -> torch.Tensor:
        return torch.tensor([[self(field, token) for field, token in enumerate(row)] for row in rows])

    def __len__(self) -> int:
        return len(self.rows) + 1


def read_rows(path: Path, delimiter: str = ",", skip: int = 0) -> list[Row]:
    lines = path.read_text().splitlines()[skip:]
    return [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]


def floats(rows: Iterable[Row]) -> torch.Tensor:
    return torch.tensor([[float(cell or 0) for cell in row] for row in rows])


def criteo_columns(rows: list[Row], number: Numbering) -> Columns:
    counts = floats(row[1:14] for row in rows)
    return {
        "label": floats(row[:1] for row in rows),
        "numbers": counts.sign() * counts.abs().log1p(),
        "fields": number.fields(row[14:] for row in rows),
    }


def adult_columns(rows: list[Row], number: Numbering) -> Columns:
    return {
        "label": torch.tensor([[row[14].startswith(">"), row[5] == "Never-married"] for row in rows]).float(),
        "numbers": floats([row[field] for field in (0, 4, 10, 11, 12)] for row in rows),
        "fields": number.fields([row[field] for field in (1, 3, 6, 8, 9, 13)] for row in rows),
    }


def amazon_columns(rows: list[Row], number: Numbering) -> Columns:
    histories = ([number("item", item) for item in row[3].split()] for row in rows)
    return {
        "label": floats(row[:1] for row in rows),
        "user": torch.tensor([number("user", row[1]) for row in rows]),
        "item": torch.tensor([number("item", row[2]) for row in rows]),
        "history": torch.tensor([history + [0] * (HISTORY - len(history)) for history in histories]),
    }


def write_multislot(path: Path, rows: list[Row], number: Numbering) -> Path:
    """Writes Criteo's rows as Paddle's lines, with ids that differ between slots."""
    with path.open("w") as out:
        for row in rows:
            slots = (f"1 {number(slot, token)}" if token else "0" for slot, token in enumerate(row[14:]))
            print(1, row[0], 13, *(count or 0 for count in row[1:14]), *slots, file=out)
    return path


@dataclass
class Sets:
    """Reads each set when it is first needed. Files that have to be derived go to the scratch folder."""

    folder: Path
    scratch: Path
    every: int

    def get(self, title: str) -> Data:
        if title.startswith("Criteo"):
            return self.criteo if title == "Criteo" else self.criteo_slots
        if title.startswith("Amazon"):
            return self.amazon if title == "Amazon" else self.amazon_positives
        return self.adult

    @cached_property
    def criteo_files(self) -> list[Path]:
        return [self.folder / "criteo" / name for name in ("sample.train", "train.small.csv", "train_sample_4K.csv")]

    @cached_property
    def criteo_rows(self) -> tuple[list[Row], list[Row]]:
        train, small, with_ids = self.criteo_files
        return read_rows(train, "\t"), read_rows(small, skip=1) + [row[1:] for row in read_rows(with_ids, skip=1)]

    @cached_property
    def criteo(self) -> Data:
        number = Numbering()
        train, test = (criteo_columns(rows, number) for rows in self.criteo_rows)
        return Data(self.criteo_files[:1], self.criteo_files[1:], train, test, len(number))

    @cached_property
    def criteo_slots(self) -> Data:
        number = Numbering()
        train = write_multislot(self.scratch / "train.slots", self.criteo_rows[0], number)
        test = write_multislot(self.scratch / "test.slots", self.criteo_rows[1], number)
        return replace(self.criteo, train_files=[train], test_files=[test])

    @cached_property
    def adult(self) -> Data:
        files = [self.folder / "adult" / name for name in ("adult.data", "adult.test")]
        number = Numbering()
        train, test = adult_columns(read_rows(files[0]), number), adult_columns(read_rows(files[1], skip=1), number)
        deviation, mean = torch.std_mean(train["numbers"], dim=0, correction=0)
        for columns in train, test:
            columns["numbers"] = (columns["numbers"] - mean) / deviation
        return Data(files[:1], files[1:], train, test, len(number))

    @cached_property
    def amazon(self) -> Data:
        source = self.folder / "amazon" / "Video.txt"
        subprocess.run([sys.executable, MAKE_HISTORIES, source, self.scratch, "--every", str(self.every)], check=True)
        files = [self.scratch / "train.csv", self.scratch / "test.csv"]
        number = Numbering()
        train, test = (amazon_columns(read_rows(path, skip=1), number) for path in files)
        return Data(files[:1], files[1:], train, test, len(number))

    @cached_property
    def amazon_positives(self) -> Data:
        chosen = self.amazon.train["label"][:, 0] == 1
        train = {name: column[chosen] for name, column in self.amazon.train.items()}
        return replace(self.amazon, train_files=[self.scratch / "positives.csv"], train=train)
