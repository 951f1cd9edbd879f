"""`weft check --plan`, and `--topology`."""

import json
import os
import subprocess
from typing import Any

from harness import DEEPFM, ROOT, WEFT, CommandTest, node

TWO_NODES = ("--topology", "numa:2 core:4 pu:2")
PINS = ("--set", "pairs/table.device=cpu:1", "--set", "deep/layer1.device=cpu:0", "--set", "deep/numbers.device=cpu:1")


def machine_xml(*cores: int) -> str:
    """As lstopo writes it, with a package and a NUMA node for each count of cores."""

    def element(kind: str, index: int, cpus: int, nodes: int, inside: str = "") -> str:
        sets = f'cpuset="{cpus:#x}" complete_cpuset="{cpus:#x}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'
        return f'<object type="{kind}" os_index="{index}" {sets}>\n{inside}</object>\n'

    packages = ""
    for number, count in enumerate(cores):
        first, own = sum(cores[:number]), 1 << number
        cpus = ((1 << count) - 1) << first
        inside = element("NUMANode", number, cpus, own)
        for cpu in range(first, first + count):
            inside += element("Core", cpu, 1 << cpu, own, element("PU", cpu, 1 << cpu, own))
        packages += element("Package", number, cpus, own, inside)
    machine = element("Machine", 0, (1 << sum(cores)) - 1, (1 << len(cores)) - 1, packages)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n{machine}</topology>\n'


def seats(report: Any) -> dict[str, int]:
    return {each["device"]: each["threads"] for each in report["numa_nodes"]}


class Plan(CommandTest):
    def plan(self, *args: str, graph: str = DEEPFM) -> Any:
        return self.weft_json("check", graph, "--plan", *args)

    def test_text_says_where_and_why_and_what_was_fused(self) -> None:
        text = self.weft("check", DEEPFM, "--plan", *TWO_NODES, *PINS).stdout
        for line in [
            r"threads: 4 on cpu:0, 4 on cpu:1, counting the caller",
            r"table linear/table: up to \d+ B an id; partitions: 16 on cpu:0, 16 on cpu:1",
            r"table pairs/table: up to \d+ B an id; all on cpu:1",
            r"plan for train: \d+ steps, estimated at 256 rows a batch \(from log\)",
            r"  buffers: \d+ KiB \(\d+ KiB before sharing\), and \d+ KiB for each batch read ahead",
            r"  log +parse_records +ahead +\d+ us +any +left to an idle thread",
            r". pairs/vectors +locate +forward .* cpu:1 +follows the pinned pairs/table",
            r". deep/layer1 +gemm +backward .* cpu:0 +pinned by deep/layer1; fused with deep/layer2",
            r". step +update_table +update .* any +all NUMA nodes hold rows of linear/table; updates linear/table",
        ]:
            self.assertRegex(text, f"(?m)^{line}$")

    def test_json_adds_up(self) -> None:
        report = self.plan(*TWO_NODES, *PINS)
        self.assertEqual([each["name"] for each in report["plans"]], ["train", "metrics", "predict"])
        predict = report["plans"][2]
        steps = predict["steps"]
        layer = next(step for step in steps if step["node"] == "deep/layer1")
        self.assertEqual((layer["device"], layer["reason"], layer["because"]), ("cpu:0", "pinned", "deep/layer1"))
        self.assertEqual(layer["flops"], 256 * 64 * (2 * 34 + 2))
        self.assertEqual(steps[layer["inputs"][0]]["node"], "deep/input")
        path = [step["ns"] for step in steps if step["critical"]]
        self.assertAlmostEqual(sum(path), predict["critical_path_ns"], delta=len(path))
        train = report["plans"][0]
        self.assertLess(train["buffer_bytes"], train["unshared_buffer_bytes"])
        self.assertGreater(predict["buffer_bytes"], 256 * 64 * 4)

    def test_every_sample_has_a_plan(self) -> None:
        graphs = [*ROOT.glob("samples/models/*.json"), *ROOT.glob("bench/graphs/*.json")]
        self.assertGreater(len(graphs), 10)
        for graph in graphs:
            train = self.plan("--topology", "numa:8 core:2 pu:1", graph=str(graph))["plans"][0]
            self.assertGreater(train["flops"], 0, graph)

    def test_tables_are_dealt_to_the_nodes(self) -> None:
        graph = self.write_graph(
            node("hashed", "embedding_table", dim=2),
            node("array", "embedding_table", dim=2, rows=1000, shards=4),
            node("pinned", "embedding_table", dim=2, device="cpu:2"),
        )
        tables = self.plan("--topology", "numa:3 core:2 pu:1", graph=graph)["tables"]
        self.assertEqual([list(each["partitions"].values()) for each in tables], [[11, 11, 10], [2, 1, 1], []])
        self.assertEqual([each["device"] for each in tables], ["any", "any", "cpu:2"])
        self.assertEqual(tables[1]["bytes"], 1000 * 2 * 4)

    def test_one_thread_is_placed_nowhere_but_its_memory_is(self) -> None:
        report = self.plan(*TWO_NODES, *PINS, "--threads", "1")
        self.assertEqual({step["device"] for step in report["plans"][0]["steps"]}, {"any"})
        self.assertEqual([each["device"] for each in report["tables"]], ["any", "cpu:1"])

    def test_device_overrides_the_pins(self) -> None:
        report = self.plan(*TWO_NODES, *PINS, "--device", "cpu:1")
        self.assertEqual(seats(report), {"cpu:1": 4})
        self.assertEqual({step["device"] for step in report["plans"][0]["steps"]}, {"cpu:1"})
        report = self.plan(*TWO_NODES, *PINS, "--device", "cpu")
        self.assertEqual({step["device"] for step in report["plans"][0]["steps"]}, {"any"})

    def test_an_absent_device_names_the_node(self) -> None:
        for plan in [], ["--plan"]:
            args = ["check", DEEPFM, *plan, *TWO_NODES, "--set", "deep/layer2.device=cpu:2"]
            self.assert_fails(args, '"deep/layer2"', "no device cpu:2", "cpu:0, cpu:1")

    def test_an_export_is_planned_as_it_is_served(self) -> None:
        self.train(rows=10)
        self.weft("export", "model", "--out", "served")
        steps = {(step["node"], step["op"]): step for step in self.plan(graph="served")["plans"][-1]["steps"]}
        packing = steps["deep/layer1", "pack_matrix"]
        self.assertEqual((packing["stage"], packing["flops"], packing["bytes"]), ("once", 0, 2 * 34 * 64 * 4))
        self.assertEqual(steps["deep/layer1", "gemm"]["bytes"], (256 * 34 + 34 * 64 + 64 + 256 * 64) * 4)
        self.assertGreater(steps["linear/weights", "locate_saved"]["bytes"], 256 * 4 * 64)

    def test_a_collections_name_stays_text(self) -> None:
        name = 'a"\\\n\x1b[2J'
        graph = self.write_graph(node("x", "variable"), **{name: ["x"]})
        self.assertEqual(self.plan(graph=graph)["plans"][0]["name"], name)
        self.assertNotIn("\x1b", self.weft("check", graph, "--plan").stdout)


class Topology(CommandTest):
    def test_xml_gives_each_node_its_own_cores(self) -> None:
        machine = self.write("machine.xml", machine_xml(3, 1, 2))
        report = self.weft_json("check", DEEPFM, "--plan", "--topology", machine)
        self.assertEqual(seats(report), {"cpu:0": 3, "cpu:1": 1, "cpu:2": 2})

    def test_threads_stay_within_the_affinity(self) -> None:
        text = subprocess.check_output(
            [WEFT, "check", DEEPFM, "--plan", "--json"],
            preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
        )
        self.assertEqual(sum(seats(json.loads(text)).values()), 1)

    def test_a_bad_one_is_named_with_its_fault(self) -> None:
        self.write("cut.xml", machine_xml(2, 2)[:500])
        for topology, fault in [
            ("sockets:two", "neither an hwloc XML file nor a description"),
            ("numa:0 pu:1", "neither"),
            ("absent.xml", "No such file"),
            ("cut.xml", "is not XML"),
            ("numa:1000 core:1000 pu:1", "more than 4096 CPUs"),
            ("pu:2(indexes=0,4000000000)", "an index above 4096"),
            ("numa:2(indexes=1,1) pu:2", "two NUMA nodes with the number 1"),
        ]:
            self.assert_fails(["check", DEEPFM, "--plan", "--topology", topology], f'topology "{topology}"', fault)
        self.assert_fails(["run", DEEPFM, "click", "--topology", "sockets:two"], "neither")

    def test_training_saves_the_same_model_on_any(self) -> None:
        def train(out: str, *args: str) -> bytes:
            self.train(*args, out=out)
            return b"".join(path.read_bytes() for path in sorted((self.folder / out).rglob("*.safetensors")))

        want = train("plain", "--threads", "1")
        self.assertGreater(len(want), 10000)
        for nodes in 2, 3, 8:
            machine = ("--topology", f"numa:{nodes} core:1 pu:1", "--threads", str(nodes + 1))
            self.assertEqual(train(f"free{nodes}", *machine), want)
            self.assertEqual(train(f"pinned{nodes}", *machine, *PINS), want)
