"""A few steps of each sample give the CPU's numbers on a GPU, and when split between the two."""

from __future__ import annotations

import json
import subprocess
import sys

from harness import ROOT, CommandTest
from test_samples import CLICK_MODELS, MODELS, OTHER_MODELS, as_criteo, as_multislot, census, choices, click_rows

BATCH = 12
ROWS = 3 * BATCH - 5


class GpuSamplesTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.use_cuda()

    def write_rows(self, name: str) -> str:
        if name in CLICK_MODELS:
            return self.write("rows", as_criteo(click_rows(ROWS, 1)))
        if name == "multislot":
            return self.write("rows", as_multislot(click_rows(ROWS, 1)))
        if name == "mmoe":
            return self.write("rows", census(ROWS, 1))
        command = [sys.executable, str(ROOT / "samples" / "make_histories"), self.write("choices", choices(8, 1)), "."]
        subprocess.run(command, cwd=self.folder, check=True)
        return "positives.csv" if name == "two-tower" else "train.csv"

    def write_sample(self, name: str, *, split: bool) -> str:
        """When split, the tables stay on the host, and their lookups and the last layer go to the GPU."""
        graph = json.loads((MODELS / f"{name}.json").read_bytes())
        layers = [each for each in graph["nodes"] if each["op"] in ("dense", "mlp")]
        for each in graph["nodes"]:
            if each["op"] == "read":
                each["batch_size"] = BATCH
            if split:
                each["device"] = "cuda" if each["op"].endswith("embedding") or each in layers[-1:] else "cpu"
        return self.write("graph.json", json.dumps(graph))

    def losses(self, graph: str, data: str, *flags: str) -> list[float]:
        command = ["train", graph, "--data", data, "--valid", data, "--steps", "3", "--no-save", *flags]
        report = self.weft_json(*command)
        return [report["loss"], report["valid"]["loss"]]

    def test_samples(self) -> None:
        for name in CLICK_MODELS + OTHER_MODELS:
            with self.subTest(name):
                data = self.write_rows(name)
                graph = self.write_sample(name, split=False)
                expected = self.losses(graph, data)
                on_gpu = self.losses(graph, data, "--device", "cuda")
                split = self.losses(self.write_sample(name, split=True), data)
                for got, want in zip(on_gpu + split, expected * 2):
                    self.assertAlmostEqual(got, want, delta=1e-4 * abs(want))
