"""Runs the manual's commands, compiles its C, and checks its JSON. manual_pages.py says how a block is marked."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import unittest
from pathlib import Path
from typing import Any

from harness import BUILD, DEEPFM, HANG_SECONDS, ROOT, WEFT, CommandTest, Node, clicks, node
from manual_pages import Block, Command, Page, blocks, pages, same_output
from mpi_jobs import SETTINGS, obstacle, private_network
from sample_data import choices

LIBRARIES = BUILD / ".libs"
STAND_IN = BUILD / "tests" / "cuda"

# What a piece of C may use without declaring it.
C_SURROUNDINGS = """
#include <stdio.h>
#include <weft.h>
void check(weft_error *);
void use(const void *, int64_t);
extern weft_graph *graph;
extern weft_session *session;
extern weft_context *context;
extern weft_call *call;
extern weft_value *feeds, records;
extern const char *feed, *fetch, *held_out;
extern bool changed;
extern void *communicator;
extern const weft_function_definition vee;
extern const weft_op_definition leaky_relu;
weft_function next_clicks;
typedef int cursor;
"""
C_FUNCTION = re.compile(r"(?ms)^(?!(?:if|for|while|switch) )\w[^\n=;]*\) \{\n.*?^\}\n")

COLUMNS = [{"name": name, "type": "float32"} for name in ("label", "age")]
COLUMNS += [{"name": name, "type": "token"} for name in ("item", "user", "history", "tokens", "ids")]
TEXT_COLUMNS = [{"name": "age", "type": "float32"}, *({"name": name, "type": "string"} for name in ("city", "item"))]

# What a few nodes may read without defining it.
SURROUNDING_NODES = [
    node("log", "read", columns=COLUMNS),
    node("data", "read", columns=TEXT_COLUMNS),
    node("batch", "read", columns=[{"name": "item_id", "type": "id"}]),
    node("items", "embedding_table", dim=16),
    *(node(name, "placeholder", shape=[-1, 16]) for name in ("features", "candidate", "user", "item")),
    node("history", "placeholder", shape=[-1, 20, 16]),
    node("mask", "placeholder", shape=[-1, 20]),
    node("wide", "dense", "features", units=1),
    node("deep", "dense", "wide", units=1),
    node("click", "sigmoid", "deep"),
    node("loss", "sigmoid_cross_entropy", "deep", "log:label"),
    node("summed_loss", "reduce_sum", "features"),
]


def as_c_file(block: Block) -> str:
    """Leaves a piece's functions at the top level, and puts its statements in another."""
    if "#include" in block.text:
        return block.text
    end = max((function.end() for function in C_FUNCTION.finditer(block.text)), default=0)
    functions, statements = block.text[:end], block.text[end:]
    return f'{C_SURROUNDINGS}#line {block.line} "{block.page}"\n{functions}void example(void) {{ {statements}}}\n'


def with_surroundings(own: list[Node]) -> list[Node]:
    nodes = {each["name"]: each for each in own}
    others = {each["name"]: each for each in SURROUNDING_NODES}
    unread = list(own)
    while unread:
        for name in (output.partition(":")[0] for output in unread.pop().get("inputs", [])):
            if name not in nodes and name in others:
                nodes[name] = others[name]
                unread.append(others[name])
    return list(nodes.values())


def shape_of(value: Any) -> Any:
    return {key: shape_of(each) for key, each in value.items()} if isinstance(value, dict) else type(value)


def why_not_here(command: Command) -> str | None:
    if "mpirun" in command.text:
        return obstacle()
    if "cuda" in command.text and not (STAND_IN / "weft-cuda.so").exists():
        return "the stand-in for CUDA is not built"
    if re.search(r"(?m)^cc ", command.text) and not (LIBRARIES / "libweft.so").exists():
        return "this build has no shared library"
    return None


@unittest.skipIf(re.search(rb"__[at]san_init", WEFT.read_bytes()), "the plain build runs the manual's examples")
class ManualExamples(CommandTest):
    def test_the_c_compiles(self) -> None:
        files = [self.write(f"{index}.c", as_c_file(block)) for index, block in enumerate(blocks("c")) if block.is_run]
        command = ["cc", "-std=c11", "-fsyntax-only", "-Wall", "-Wno-unused", "-Werror", f"-I{ROOT / 'api'}", *files]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_json_is_valid(self) -> None:
        self.write("prices.tsv", "ad0\t1.5\n")
        for block in (block for block in blocks("json") if block.is_run):
            with self.subTest(block.place):
                values = json.loads(f"[{block.text}]")
                if "weft_model" in values[0]:
                    self.train()
                    manifest = json.loads((self.folder / "model/manifest.json").read_bytes())
                    self.assertEqual(shape_of(values[0]), shape_of(manifest))
                elif "weft" in values[0]:
                    self.weft("check", self.write("graph.json", block.text))
                else:
                    # A callback loads without its function, but cannot be planned.
                    verb = ["draw"] if '"callback"' in block.text else ["check", "--plan", "--assume-gpu", "link=25G"]
                    self.weft(*verb, self.write_graph(*with_surroundings(values)))

    def test_the_commands_run_and_print_what_is_shown(self) -> None:
        self.lay_out_files()
        for page in pages():
            with self.subTest(page.name):
                self.run_page(page)

    def lay_out_files(self) -> None:
        """What each page starts with: the built project, and the files that examples take for the reader's."""
        start = self.folder / "start"
        for name in ("build", "logs", "monday", "tuesday"):
            (start / name).mkdir(parents=True)
        for name in ("api", "samples"):
            (start / name).symlink_to(ROOT / name)
        for name in ("weft", "samples", "bench", "tests", ".libs"):
            (start / "build" / name).symlink_to(BUILD / name)
        self.write("start/clicks.csv", clicks(6000, 1))
        for seed, name in enumerate(["train", "test", "new", "held-out", "logs/1", "logs/2", "monday/1", "tuesday/1"]):
            self.write(f"start/{name}.csv", clicks(300, seed))
        self.write("start/vectors.tsv", "ad0" + "\t0.5" * 8 + "\n")
        self.write("start/Video.txt", choices(16, 1))
        self.write("weft.pc", "Name: Weft\nDescription:\nVersion: 0\nLibs: -lweft\n")
        shutil.copy(DEEPFM, start / "graph.json")
        self.train(out="start/model")

    def environment(self) -> dict[str, str]:
        """As if Weft were installed, on a machine with a GPU and cores for every rank."""
        return {
            **os.environ,
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(self.folder),
            "CPATH": str(ROOT / "api"),
            "LIBRARY_PATH": str(LIBRARIES),
            "LD_LIBRARY_PATH": str(LIBRARIES),
            "WEFT_MODULE_PATH": f"{STAND_IN}:{BUILD}",
            "TMPDIR": str(self.folder),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            **{f"OMPI_MCA_{name}": value for name, value in {**SETTINGS, "rmaps_base_oversubscribe": "1"}.items()},
        }

    def run_page(self, page: Page) -> None:
        """One shell runs all of a page's commands, and each prints to a file of its own."""
        folder = self.folder / page.path.stem
        script: list[str] = []
        outputs: dict[Path, Command] = {}
        for block in (block for block in page.blocks if block.is_run):
            if block.file:
                script.append(f"printf %s {shlex.quote(block.text)} > {shlex.quote(block.file)}")
            for command in block.commands():
                self.assertNotRegex(
                    command.text, r"\b(sudo|apt-get|pip) ", f"{block.place} needs <!-- not run: WHY -->"
                )
                output = folder / f"output.{len(outputs)}"
                outputs[output] = command
                script.append(f"{{ {command.text}\n}} > {shlex.quote(str(output))} 2>&1")
        if not outputs:
            return
        if reasons := {why_not_here(command) for command in outputs.values()} - {None}:
            print(f"skipped the commands of {page.name}: {reasons.pop()}")
            return

        shutil.copytree(self.folder / "start", folder, symlinks=True)
        network = private_network() if any("mpirun" in line for line in script) else []
        shell = [*network, "bash", "-euo", "pipefail", "-c", "\n".join(script)]
        done = subprocess.run(
            shell, cwd=folder, env=self.environment(), stdin=subprocess.DEVNULL, timeout=HANG_SECONDS, check=False
        )
        ran = [(command, path.read_text(encoding="utf-8")) for path, command in outputs.items() if path.exists()]
        for index, (command, printed) in enumerate(ran, 1):
            failed = done.returncode != 0 and index == len(ran)
            differs = command.shown is not None and not same_output(command.shown, printed.splitlines())
            if failed or differs:
                self.fail(f"{command.place}: {command.text}\n{'failed' if failed else 'printed'}:\n{printed}")
        self.assertEqual((done.returncode, len(ran)), (0, len(outputs)))
