"""The JSON Schema of graph files agrees with the loader."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import BUILD, HANG_SECONDS, ROOT, CommandTest, Node, node

PLUGIN = str(BUILD / "samples" / "plugin.so")


def graph(*nodes: Node, **more: Any) -> Any:
    return {"weft": 1, "nodes": [node("x", "placeholder", shape=[-1, 2]), *nodes], **more}


def reading(**column: Any) -> Any:
    return graph(node("log", "read", columns=[{"name": "a", "type": "float32", **column}]))


def using(inner: Node, **block: Any) -> Any:
    definition = {"inputs": ["a"], "parameters": {"n": 2, "kind": "uniform"}, "nodes": [inner], "outputs": ["y"]}
    return graph(node("use", "block", "x"), blocks={"comment": "ignored", "block": {**definition, **block}})


def training(**schedule: Any) -> Any:
    loss = node("h", "dense", "x", units=1), node("loss", "reduce_sum", "h")
    return graph(*loss, node("step", "sgd", "loss", learning_rate=1, schedule=schedule))


CORRECT = [
    {**graph(collections={"comment": "x", "predict": ["x"]}), "$schema": "graph.schema.json", "comment": [1]},
    graph(node("y", "dense", "x", units="3", device="cpu", comment={}, init={"type": "he_normal", "comment": 1})),
    reading(comment="", default=0),
    training(type="cosine", decay_steps=5),
    using(node("y", "dense", "a", units="$n", init={"type": "$kind", "min": 0, "max": "$n"})),
    using(node("y", "reshape", "a", shape=[-1, "$n"])),
]

# Each with something that the schema's complaint says.
MISTAKES = [
    ({"nodes": []}, "'weft' is a required"),
    ({**graph(), "weft": 2}, "2 is not one of"),
    (graph(colections={}), "'colections' was unexpected"),
    (graph(collections={"train": "x"}), "'x' is not of type 'array'"),
    (graph({"op": "relu", "inputs": ["x"]}), "'name' is a required"),
    (graph(node("a b", "relu", "x")), "'a b' does not match"),
    (graph(node("y", "sigmod", "x")), "'sigmod' is not one of"),
    (graph(node("y", "relu")), "'inputs' is a required"),
    (graph(node("y", "relu", "x", "x")), "is too long"),
    (graph(node("y", "relu", "x", device="gpu")), "'gpu' does not match"),
    (graph(node("y", "dense", "x")), "'units' is a required"),
    (graph(node("y", "dense", "x", units=1, unit=1)), "'unit' was unexpected"),
    (graph(node("y", "dense", "x", units=0)), "less than the minimum"),
    (graph(node("y", "dense", "x", units=1.5)), "1.5 is not of type"),
    (graph(node("y", "dense", "x", units="$n")), "'$n' does not match"),
    (graph(node("y", "dense", "x", units=1, bias="no")), "'no' is not of type"),
    (graph(node("y", "dense", "x", units=1, activation="rellu")), "'rellu' is not one of"),
    (graph(node("y", "dense", "x", units=1, init="normal")), "'normal' is not of type"),
    (graph(node("y", "dense", "x", units=1, init={"type": "normal"})), "'stddev' is a required"),
    (graph(node("y", "placeholder", shape=[-2])), "less than the minimum"),
    (reading(type="float"), "'float' is not one of"),
    (reading(form="b"), "'form' was unexpected"),
    (training(warmup=5), "'warmup' was unexpected"),
    (using(node("y", "dense", "a", units="wide")), "'wide' does not match"),
    (using(node("y", "dense", "a", units=1, unit="$n")), "'unit' was unexpected"),
    (using(node("y", "relu", "a"), output=[]), "'output' was unexpected"),
]


def graphs_in_files() -> dict[str, Any]:
    paths = [*(ROOT / "samples").rglob("*.json"), *(ROOT / "bench" / "graphs").rglob("*.json")]
    return {str(path): json.loads(path.read_bytes()) for path in paths}


def graphs_in_accepted_cases() -> dict[str, Any]:
    files = {path: json.loads(path.read_bytes()) for path in (ROOT / "tests" / "conformance").rglob("*.json")}
    cases = [(path, case) for path, content in files.items() if isinstance(content, list) for case in content]
    return {
        f"{path.name}: {case['name']}": json.loads(each) if isinstance(each := case["graph"], str) else each
        for path, case in cases
        if "error" not in case
    }


class Schema(CommandTest):
    def complaints(self, documents: list[Any], *args: str) -> Any:
        # The system's package serves only the system's Python, which need not be the one on PATH.
        pythons = [
            python
            for python in (sys.executable, "/usr/bin/python3")
            if subprocess.run([python, "-c", "import jsonschema"], capture_output=True, check=False).returncode == 0
        ]
        self.assertTrue(pythons, "this needs python3-jsonschema, which scripts/test installs")
        request = json.dumps([json.loads(self.weft("ops", "--schema", *args).stdout), documents])
        command = [pythons[0], str(Path(__file__).with_name("validate_json.py"))]
        return json.loads(subprocess.check_output(command, input=request, text=True, timeout=HANG_SECONDS))

    def test_accepts_the_projects_graphs(self) -> None:
        files, cases = graphs_in_files(), graphs_in_accepted_cases()
        self.assertTrue(files and cases)
        graphs = {**files, **cases}
        found = zip(graphs, self.complaints(list(graphs.values()), "--plugin", PLUGIN))
        self.assertEqual({name: complaints for name, complaints in found if complaints}, {})

    def test_agrees_with_the_loader(self) -> None:
        cases = [*((each, "") for each in CORRECT), *MISTAKES]
        for (document, expected), complaints in zip(cases, self.complaints([each for each, _ in cases])):
            with self.subTest(document):
                self.weft("check", self.write("graph.json", json.dumps(document)), status=1 if expected else 0)
                self.assertEqual(bool(complaints), bool(expected), complaints)
                self.assertIn(expected, " ".join(complaints))
