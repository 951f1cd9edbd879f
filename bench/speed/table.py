"""Takes turns between the sides of a comparison, and shows the results as Markdown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Outcome:
    rate: float
    loss: float = 0
    peak_mib: float = 0


@dataclass(frozen=True)
class Row:
    work: str
    weft: str = ""
    against: str = ""
    figure: float = 0
    target: float | None = None
    form: str = "{:.2f}x"
    at_most: bool = False
    check: str = ""
    problem: str = ""  # why the figure does not count

    def passes(self) -> bool:
        if self.problem or self.target is None:
            return not self.problem
        return self.figure <= self.target if self.at_most else self.figure >= self.target

    def cells(self) -> list[str]:
        figure = self.form.format(self.figure) if self.figure else ""
        target, verdict = "", ""
        if self.target is not None:
            target = f"{'≤' if self.at_most else '≥'} {self.form.format(self.target)}"
            verdict = "met" if self.passes() else "**missed**"
        verdict = f"**{self.problem}**" if self.problem else verdict
        return [self.work, self.weft, self.against, figure, target, verdict, self.check]


def alternate(rounds: int, *sides: Callable[[], Outcome]) -> list[Sequence[Outcome]]:
    """Returns each side's outcomes."""
    return list(zip(*([side() for side in sides] for _ in range(rounds))))


def rate(outcomes: Sequence[Outcome]) -> float:
    return median(outcome.rate for outcome in outcomes)


def ratio(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> float:
    return median(a.rate / b.rate for a, b in zip(ours, theirs))


def compare_losses(ours: Sequence[Outcome], theirs: Sequence[Outcome], tolerance: float) -> tuple[str, str]:
    """Returns a row's check and its problem. Every round must agree."""
    agree = all(abs(a.loss - b.loss) <= tolerance for a, b in zip(ours, theirs))
    a, b = max(zip(ours, theirs), key=lambda pair: abs(pair[0].loss - pair[1].loss))
    return f"loss {a.loss:.4f} and {b.loss:.4f}, tolerance {tolerance:.2g}", "" if agree else "losses differ"


def render(heading: str, rows: Sequence[Row], notes: Sequence[str]) -> str:
    titles = ["work", "Weft", "against", "figure", "target", "result", "check"]
    lines = [f"| {' | '.join(cells)} |" for cells in [titles, *(row.cells() for row in rows)]]
    lines.insert(1, "|---" * len(titles) + "|")
    return "\n\n".join(filter(None, [heading, "\n".join(lines), "\n".join(f"- {note}" for note in notes)]))
