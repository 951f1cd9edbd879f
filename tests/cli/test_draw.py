"""`weft draw`."""

import json
import subprocess
from xml.etree import ElementTree

from harness import DEEPFM, CommandTest, node

SVG = "{http://www.w3.org/2000/svg}"


class Draw(CommandTest):
    def rendered(self, *args: str) -> dict[str, list[list[str]]]:
        """The lines of text that Graphviz shows in the graph and in each cluster, node and edge."""
        svg = subprocess.check_output(["dot", "-Tsvg"], input=self.weft("draw", *args).stdout.encode())
        shown: dict[str, list[list[str]]] = {}
        for group in ElementTree.fromstring(svg).iter(f"{SVG}g"):
            lines = [(text.text or "").strip() for text in group.findall(f"{SVG}text")]
            shown.setdefault(group.attrib["class"], []).append(lines)
        return shown

    def test_shows_ops_shapes_devices_and_scopes(self) -> None:
        shown = self.rendered(DEEPFM, "--set", "deep/layer1.device=cpu:5")
        self.assertIn(
            ["deep/layer1", "dense on cpu:5", "kernel [34, 64]", "bias [64]", "float32 [-1, 64]"], shown["node"]
        )
        self.assertIn(["pairs/table", "embedding_table", "[-1, 8]"], shown["node"])
        self.assertIn(["tokens", "sparse id [-1, 4]"], shown["edge"])
        self.assertCountEqual(shown["cluster"], [["deep"], ["linear"], ["pairs"]])
        with open(DEEPFM) as file:
            nodes = json.load(file)["nodes"]
        self.assertCountEqual([lines[0] for lines in shown["node"]], [each["name"] for each in nodes])
        self.assertEqual(len(shown["edge"]), sum(len(each.get("inputs", [])) for each in nodes))

    def test_device_is_shown_on_every_node(self) -> None:
        shown = self.rendered(DEEPFM, "--device", "cpu:1")
        self.assertEqual({lines[1].split(" on ")[-1] for lines in shown["node"]}, {"cpu:1"})
        self.assert_fails(["draw", DEEPFM, "--device", "abacus"], "abacus")

    def test_names_stay_text(self) -> None:
        names = ["graph", "node", "a--b", "subgraph/edge/x", "subgraph/y", "-1"]
        graph = self.write_graph(*(node(name, "variable") for name in names))
        file = 'x"]; extra [label="<b>&lt;\\N\\"\n.json'
        (self.folder / graph).rename(self.folder / file)
        shown = self.rendered(file)
        self.assertEqual(shown["graph"], [[file.replace("\n", "?")]])
        self.assertCountEqual([lines[0].replace("\u2212", "-") for lines in shown["node"]], names)
        self.assertCountEqual(shown["cluster"], [["subgraph"], ["edge"]])

    def test_json_holds_the_same(self) -> None:
        self.assertEqual(self.weft_json("draw", DEEPFM), {"dot": self.weft("draw", DEEPFM).stdout})
