"""A few steps of each sample give the CPU's numbers on a GPU, and when split between the two."""

from __future__ import annotations

import json

from harness import CommandTest
from sample_data import CLICK_MODELS, OTHER_MODELS, read_graph, write_rows

BATCH = 12
ROWS = 3 * BATCH - 5


class GpuSamplesTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.use_cuda()

    def write_sample(self, name: str, *, split: bool) -> str:
        """When split, the tables stay on the host, and their lookups and the last layer go to the GPU."""
        graph = read_graph(name, BATCH)
        layers = [each for each in graph["nodes"] if each["op"] in ("dense", "mlp")]
        if split:
            for each in graph["nodes"]:
                each["device"] = "cuda" if each["op"].endswith("embedding") or each in layers[-1:] else "cpu"
        return self.write("graph.json", json.dumps(graph))

    def losses(self, graph: str, data: str, *flags: str) -> list[float]:
        command = ["train", graph, "--data", data, "--valid", data, "--steps", "3", "--no-save", *flags]
        report = self.weft_json(*command)
        return [report["loss"], report["valid"]["loss"]]

    def test_samples(self) -> None:
        for name in CLICK_MODELS + OTHER_MODELS:
            with self.subTest(name):
                data = str(write_rows(self.folder, name, ROWS))
                graph = self.write_sample(name, split=False)
                expected = self.losses(graph, data)
                on_gpu = self.losses(graph, data, "--device", "cuda")
                split = self.losses(self.write_sample(name, split=True), data)
                for got, want in zip(on_gpu + split, expected * 2):
                    self.assertAlmostEqual(got, want, delta=1e-4 * abs(want))
