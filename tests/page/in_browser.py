"""Profiles' pages in a real browser. scripts/page-check runs this."""

from __future__ import annotations

import itertools
import json
import os
import re
import subprocess
import unittest
import urllib.parse
from pathlib import Path
from typing import Any

from harness import DEEPFM, HANG_SECONDS, CommandTest, clicks, node

PROBE = (Path(__file__).parent / "probe.js").read_text(encoding="utf-8")
MARKUP = '</script><img src=x onerror="document.body.remove()"><!--&amp;\''


class Page(CommandTest):
    def look_at(self, profile: Any) -> Any:
        self.weft("profile", "--show", self.write("saved.json", json.dumps(profile)), "--html", "page.html")
        page = self.folder / "page.html"
        probed = page.read_text(encoding="utf-8").replace("</body>", f"<script>{{{PROBE}}}</script></body>")
        page.write_text(probed, encoding="utf-8")
        command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
        command += ["--window-size=1280,900", f"--user-data-dir={self.folder / 'browser'}", page.as_uri()]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []  # As root, it does not start otherwise.
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=True)
        found = re.search(r"SEEN (%7B\S+) END", done.stdout)
        assert found, f"the page's script failed:\n{done.stderr}"
        seen = json.loads(urllib.parse.unquote(found[1]))
        self.assertEqual((seen["badNumbers"], seen["overflows"], seen["requests"]), (False, False, 0))
        return seen

    def deepfm(self) -> Any:
        return self.weft_json("profile", DEEPFM, "--data", self.write("clicks.csv", clicks(5000, 1)))

    def check_graph(self, profile: Any, seen: Any) -> None:
        boxes = {box["name"]: box for box in seen["boxes"]}
        self.assertEqual(list(boxes), [each["name"] for each in profile["nodes"]])
        edges = [(name, each["name"]) for each in profile["nodes"] for name in each["inputs"]]
        self.assertEqual(seen["edges"], len(edges))
        for source, reader in edges:
            self.assertLess(boxes[source]["right"], boxes[reader]["left"])
        for a, b in itertools.combinations(boxes.values(), 2):
            apart = any(x["right"] < y["left"] or x["bottom"] < y["top"] for x, y in ((a, b), (b, a)))
            self.assertTrue(apart, (a, b))
        by_time = [boxes[each["name"]]["brightness"] for each in sorted(profile["nodes"], key=lambda n: -n["seconds"])]
        self.assertEqual(by_time, sorted(by_time))
        self.assertLess(by_time[0], by_time[-1])

    def test_deepfm_is_drawn_and_its_table_sorts(self) -> None:
        profile = self.deepfm()
        seen = self.look_at(profile)
        self.assertEqual(seen["findings"], [each["text"].replace("`", "") for each in profile["findings"]])
        self.check_graph(profile, seen)
        self.assertEqual(seen["spans"], [span["name"] for span in profile["timeline"]["spans"]])
        nodes = {each["name"]: each for each in profile["nodes"]}
        self.assertEqual(seen["rows"], sorted(nodes, key=lambda name: -nodes[name]["seconds"]))
        self.assertEqual((seen["byName"], seen["byNameAgain"]), (sorted(nodes), sorted(nodes, reverse=True)))
        memory = [nodes[name]["buffer_bytes"] + nodes[name]["state_bytes"] for name in seen["byMemory"]]
        self.assertEqual(memory, sorted(memory, reverse=True))
        self.assertEqual(seen["chosen"], seen["byMemory"][:1])

    def test_a_gpus_nodes_and_spans_are_shown(self) -> None:
        self.use_cuda()
        profile = self.weft_json(
            "profile", DEEPFM, "--data", self.write("clicks.csv", clicks(64, 1)), "--device", "cuda"
        )
        seen = self.look_at(profile)
        self.assertEqual(seen["spans"], [span["name"] for span in profile["timeline"]["spans"]])
        times = {each["name"]: each["gpu_seconds"] + each["copy_seconds"] for each in profile["nodes"]}
        self.assertEqual(seen["onGpus"], sorted(filter(times.__getitem__, times), key=lambda name: -times[name]))

    def test_names_stay_text(self) -> None:
        profile = json.loads(json.dumps(self.deepfm()).replace("deep/layer1", json.dumps(MARKUP)[1:-1]))
        profile.update(graph=MARKUP, findings=[{"kind": "none", "text": MARKUP}])
        seen = self.look_at(profile)
        self.assertEqual((seen["title"], seen["findings"]), (MARKUP, [MARKUP]))
        self.assertIn(MARKUP, seen["rows"])
        self.assertIn(MARKUP, seen["spans"])
        self.assertNotIn("img", seen["tags"])

    def test_a_graph_of_a_thousand_nodes_is_laid_out(self) -> None:
        links = [node(f"n{i}", "add", f"n{i // 2}", f"n{i - 1}") for i in range(1, 1000)]
        graph = self.write_graph(node("n0", "variable", shape=[4]), *links)
        profile = self.weft_json("profile", graph, "n999", "--steps", "5")
        self.check_graph(profile, self.look_at(profile))

    def test_a_profile_with_the_least_in_it_is_shown(self) -> None:
        least = {"weft_profile": 1, "steps": 0, "seconds": 0, "threads": 0, "nodes": [{"inputs": [7, "absent"]}]}
        self.assertEqual(self.look_at({**least, "timeline": 3})["sections"], ["graph", "nodes"])


if __name__ == "__main__":
    unittest.main()
