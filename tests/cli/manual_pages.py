"""The manual's pages, as prose, anchors and fenced blocks.

A comment on the line before a block says what the tests do with it:

    <!-- not run: REASON -->    its commands are only checked for their verbs, flags and programs
    <!-- file: NAME -->         it is saved under that name for the page's later commands

`<!-- none of this page's commands is run: REASON -->` does the first for a whole page.
"""

from __future__ import annotations

import collections
import functools
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

FENCE = re.compile(r"^(?: *<!-- (not run|file): (.+?) -->\n)? *```(\w*)\n((?:.*\n)*?) *```$", re.MULTILINE)
PAGE_MARK = re.compile(r"<!-- none of this page's commands is run: .+? -->")


@dataclass
class Command:
    place: str
    text: str
    shown: list[str] | None  # What a console block says that it prints.


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str
    is_run: bool
    file: str | None

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"

    def commands(self) -> list[Command]:
        """A whole sh block, or each command after a `$` with the lines below it."""
        if self.language == "sh":
            return [Command(self.place, self.text, None)]
        found = re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", self.text)
        return [Command(self.place, text, shown.splitlines()) for text, shown in found]


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)
        self.blocks = [self.read_block(fence) for fence in FENCE.finditer(self.text)]

    def read_block(self, fence: re.Match[str]) -> Block:
        mark, detail, language, text = fence.groups()
        is_run = mark != "not run" and not (language in ("sh", "console") and PAGE_MARK.search(self.text))
        line = self.text.count("\n", 0, fence.start(4)) + 1
        return Block(self.name, line, language, textwrap.dedent(text), is_run, detail if mark == "file" else None)

    def links(self) -> list[str]:
        return re.findall(r"\]\(([^)\s]+)\)", self.prose)

    def code_spans(self) -> list[str]:
        return re.findall(r"`([^`]+)`", self.prose)

    def anchors(self) -> set[str]:
        """As GitHub makes them: a repeated heading gets a number."""
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        counts = collections.Counter(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)
        return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


@functools.cache
def pages() -> list[Page]:
    return [Page(path) for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]]


def blocks(*languages: str) -> list[Block]:
    return [block for page in pages() for block in page.blocks if block.language in languages]


def same_word(shown: str, printed: str) -> bool:
    """Another kind of CPU rounds differently, so fractions need only be near."""
    if re.fullmatch(r"-?\d+\.\d+ -?\d+\.\d+", f"{shown} {printed}"):
        return abs(float(shown) - float(printed)) < 0.015
    return shown in (printed, "...")


def same_line(shown: str, printed: str) -> bool:
    return len(shown.split()) == len(printed.split()) and all(map(same_word, shown.split(), printed.split()))


def same_output(shown: list[str], printed: list[str]) -> bool:
    """`...` stands for one word or, alone on its line, for any lines."""
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(same_output(shown[1:], printed[skipped:]) for skipped in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and same_output(shown[1:], printed[1:])
