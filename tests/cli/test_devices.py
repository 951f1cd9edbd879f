"""Which nodes go to a GPU, and the flags, profiles and traces that concern one."""

import itertools
import json
from typing import Any

from harness import DEEPFM, CommandTest, Node, clicks, node

DESCRIBED = ("--assume-gpu", "memory=1G flops=20T", "--threads", "4")
SMALL = ("--set", "log.batch_size=8", "--set", "deep/layer1.units=4", "--set", "deep/layer2.units=4")


def mlp(width: int, **first: Any) -> list[Node]:
    return [
        node("x", "placeholder", shape=[-1, width]),
        node("h1", "dense", "x", units=width, activation="relu", **first),
        node("h2", "dense", "h1", units=width, activation="relu"),
        node("out", "dense", "h2", units=1),
        node("loss", "reduce_sum", "out"),
        node("step", "adagrad", "loss", learning_rate=0.1, clip_global_norm=1),
    ]


def places(plan: Any, key: str = "node") -> dict[str, set[str]]:
    """For each node or op: the kinds of device that its steps are on, copies aside."""
    found: dict[str, set[str]] = {}
    for step in plan["steps"]:
        if step["op"] not in ("upload", "download"):
            found.setdefault(step[key], set()).add(step["device"].split(":")[0])
    return found


def copies(plan: Any) -> list[tuple[str, str, str]]:
    """Each copy's direction, the op whose value it carries, and its stage."""
    steps = plan["steps"]
    return sorted(
        (step["op"], steps[step["inputs"][0]]["op"], step["stage"])
        for step in steps
        if step["op"] in ("upload", "download")
    )


class Planning(CommandTest):
    def report(self, nodes: list[Node], *args: str, **collections: list[str]) -> Any:
        graph = self.write_graph(*nodes, **(collections or {"train": ["step"], "predict": ["out"]}))
        return self.weft_json("check", graph, "--plan", *DESCRIBED, *args)

    def test_a_large_mlp_moves_and_a_tiny_one_stays(self) -> None:
        for plan in self.report(mlp(2048))["plans"]:
            self.assertEqual([places(plan)[name] for name in ("h1", "h2", "h1/kernel")], [{"cuda"}] * 3)
        for plan in self.report(mlp(8))["plans"]:
            self.assertEqual(set.union(*places(plan).values()), {"cpu"})
            self.assertEqual({step["reason"] for step in plan["steps"] if step["op"] == "gemm"}, {"quicker"})

    def test_a_slow_gpu_gets_nothing(self) -> None:
        graph = self.write_graph(*mlp(2048), predict=["out"])
        plan = self.weft_json("check", graph, "--plan", "--assume-gpu", "flops=1.5G")["plans"][0]
        self.assertEqual(places(plan)["h1"], {"cpu"})

    def test_each_tower_goes_where_it_is_quicker(self) -> None:
        tiny = [node(f"t{i}", "dense", f"t{i - 1}", units=4, activation="tanh") for i in range(1, 40)]
        nodes = [*mlp(2048)[:4], node("t0", "placeholder", shape=[-1, 4]), *tiny, node("y", "add", "out", "t39")]
        where = places(self.report(nodes, predict=["y"])["plans"][0])
        self.assertEqual((where["h1"], where["t20"]), ({"cuda"}, {"cpu"}))

    def lookups(self, *tables: Node) -> list[Node]:
        return [
            node("ids", "placeholder", shape=[-1, 64], dtype="id"),
            *tables,
            *(node(f"{each['name']}/rows", "embedding", each["name"], "ids") for each in tables),
            node("rows", "concat", *(f"{each['name']}/rows" for each in tables)),
            node("x", "flatten", "rows"),
            *mlp(512)[1:],
        ]

    def test_an_oversized_table_stays_on_the_host_in_every_plan(self) -> None:
        # With its accumulators, each takes 0.6 GiB.
        tables = [node(name, "embedding_table", dim=64, rows=1_250_000) for name in ("a", "b")]
        for flags, first, second in [
            ((), "a", "b"),
            (("--device", "cuda"), "a", "b"),
            (("--set", "b.device=cuda"), "b", "a"),
        ]:
            report = self.report(self.lookups(*tables), *flags)
            self.assertEqual(
                {each["name"]: each["too_large"] for each in report["tables"]}, {first: False, second: True}
            )
            for plan in report["plans"]:
                where = places(plan)
                self.assertEqual((where[first], where[second], where["h1"]), ({"cuda"}, {"cpu"}, {"cuda"}))
        text = self.weft("check", "graph.json", "--plan", "--assume-gpu", "memory=64M", "--set", "a.device=cuda").stdout
        self.assertRegex(text, r"(?m)^table a: .*; does not fit on cuda:0$")
        self.assertRegex(text, r"a +embedding_table .* the GPU has no room for a")
        self.assertRegex(text, r"copies: \d+ to a GPU \([\d.]+ MiB\) and \d+ back")

    def test_only_distinct_rows_cross_from_a_table_on_the_host(self) -> None:
        named = node("a", "embedding_table", dim=8, device="cpu")
        ruled = node("a", "embedding_table", dim=8, admit_count=2)
        for table, flags in [
            (named, ("--set", "a/rows.device=cuda", "--set", "h1.device=cuda")),
            (ruled, ("--device", "cuda")),
        ]:
            plan = self.report(self.lookups(table), *flags)["plans"][0]
            where = places(plan, "op")
            for op in ("embedding_table", "distinct", "locate", "update_table"):
                self.assertEqual(where[op], {"cpu"}, op)
            self.assertEqual((where["sum_bags"], where["row_gradients"]), ({"cuda"}, {"cuda"}))
            self.assertIn(("upload", "locate", "run"), copies(plan))
            self.assertIn(("download", "row_gradients" if table is ruled else "clip_gradient", "run"), copies(plan))

    def test_a_table_takes_its_readers_along(self) -> None:
        table = node("a", "embedding_table", dim=8, device="cuda")
        plan = self.report(self.lookups(table), "--set", "a/rows.device=cpu")["plans"][0]
        for op in ("locate", "sum_bags", "update_table"):
            self.assertEqual(places(plan, "op")[op], {"cuda"}, op)

    def test_a_device_covers_parts_gradients_and_updates(self) -> None:
        plan = self.report(mlp(8, device="cuda:1"), "--set", "step.device=cpu")["plans"][0]
        devices = {step["device"] for step in plan["steps"] if "h1" in (step["updates"] or step["node"])}
        self.assertEqual(devices, {"cuda:1"})

    def test_an_inference_device_holds_for_runs_that_update_nothing(self) -> None:
        train, predict = self.report(mlp(8, device="cuda", inference_device="cpu"))["plans"]
        for name in ("h1", "h1/kernel"):
            self.assertEqual((places(train)[name], places(predict)[name]), ({"cuda"}, {"cpu"}))
        self.assertIn("on cuda, infers on cpu", self.weft("draw", "graph.json").stdout)
        self.assert_fails(["check", "graph.json", "--set", "h1.inference_device=gpu"], '"h1"', "is not a device")

    def test_a_block_hands_on_both_devices(self) -> None:
        inner = [node("a", "dense", "in", units=2), node("b", "dense", "a", units=2, device="cuda")]
        use = node("use", "pair", "x", device="cpu", inference_device="cuda")
        graph = {
            "weft": 1,
            "blocks": {"pair": {"inputs": ["in"], "nodes": inner, "outputs": ["b"]}},
            "nodes": [node("x", "placeholder", shape=[-1, 2]), use],
        }
        dot = self.weft("draw", self.write("graph.json", json.dumps(graph))).stdout
        self.assertEqual((dot.count("dense on cpu, infers on cuda"), dot.count("dense on cuda\\")), (1, 1))

    def test_views_and_constants_cause_no_copies(self) -> None:
        nodes = [
            node("x", "placeholder", shape=[-1, 2, 2]),
            node("c", "constant", value=[1, 2, 3, 4]),
            node("scale", "sigmoid", "c", device="cuda"),
            node("a", "relu", "x", device="cuda"),
            node("flat", "flatten", "a", device="cpu"),
            node("b", "sigmoid", "flat"),
            node("y", "mul", "b", "scale", device="cuda"),
        ]
        plan = self.report(nodes, predict=["y"])["plans"][0]
        self.assertEqual(
            copies(plan), [("download", "mul", "run"), ("upload", "feed", "run"), ("upload", "sigmoid", "once")]
        )
        self.assertEqual((plan["uploads"], plan["upload_bytes"], plan["download_bytes"]), (1, 4096, 4096))

    def test_nothing_goes_up_only_to_come_down(self) -> None:
        nodes = [
            node("x", "placeholder", shape=[-1, 2]),
            node("a", "relu", "x"),
            node("y", "bucketize", "a", boundaries=[1]),
        ]
        self.assertEqual(copies(self.report(nodes, "--device", "cuda", predict=["y"])["plans"][0]), [])

    def test_a_named_device_must_exist_and_have_a_kernel(self) -> None:
        described = ["check", DEEPFM, "--plan", *DESCRIBED, "--set"]
        self.assert_fails([*described, "auc.device=cuda"], 'node "auc"', "cuda has no kernel for this op")
        ruled = [*described, "pairs/table.device=cuda:0", "--set", "pairs/table.admit_count=2"]
        self.assert_fails(ruled, 'node "pairs/table"', "cuda:0 cannot hold it")
        self.assert_fails(["check", DEEPFM, "--set", "click.inference_device=cuda"], 'node "click"', "no device cuda:0")

    def test_a_bad_description_is_refused(self) -> None:
        for text, words in [
            ("speed=1", "must start with memory="),
            ("memory=1GB", "an amount"),
            ("flops=0", "an amount"),
        ]:
            self.assert_fails(
                ["check", DEEPFM, "--plan", "--assume-gpu", text], f'"{text}" does not describe a GPU', words
            )
        self.assert_fails(["check", DEEPFM, "--assume-gpu", "memory=1G"], "--assume-gpu needs --plan", status=2)

    def test_auto_stays_on_the_cpu_unless_the_gpu_is_assumed(self) -> None:
        self.use_cuda()
        self.assertEqual(self.weft_json("check", DEEPFM, "--plan", "--device", "auto")["gpus"], [])
        wide = node("wide", "mlp", "x", units=[4096, 4096])
        graph = self.write_graph(
            node("x", "placeholder", shape=[-1, 4096]),
            node("y", "relu", "x", device="cuda"),
            wide,
            predict=["wide", "y"],
        )
        for flags, expected in (((), False), (DESCRIBED, True)):
            lines = self.weft("check", graph, "--plan", *flags).stdout.splitlines()
            self.assertEqual({"cuda:0" in line for line in lines if "gemm" in line}, {expected})


class Running(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.use_cuda()

    def test_tf32_rounds_products_only_if_asked_to(self) -> None:
        self.use_cuda(gpus=1)
        graph = self.write_graph(node("x", "constant", value=1.0001, shape=[32, 32]), node("y", "matmul", "x", "x"))
        run = ("run", graph, "y", "--device", "cuda")
        self.assertAlmostEqual(self.weft_json(*run)["y"][0][0], 32.0064, places=3)
        self.assertEqual(self.weft_json(*run, "--tf32")["y"][0][0], 32)

    def test_a_profile_and_a_trace_show_the_gpus_work(self) -> None:
        data = self.write("data.csv", clicks(24, 1))
        profile = ("profile", DEEPFM, "--data", data, *SMALL, "--threads", "2")
        on_host = self.weft_json(*profile)
        report = self.weft_json(*profile, "--device", "cuda", "--trace", "trace.json")
        nodes = {each["name"]: each for each in report["nodes"]}
        layer = nodes["deep/layer1"]
        self.assertEqual((layer["device"], layer["flops"], nodes["log"]["device"]), ("cuda:0", 0, "cpu"))
        self.assertGreater(min(layer["gpu_seconds"], layer["gpu_gflops"], nodes["step"]["gpu_seconds"]), 0)
        self.assertGreaterEqual(nodes["log"]["copied_bytes"], 24 * (4 * 8 + 3 * 4))
        self.assertEqual(
            report["transfers"], {"numa_bytes": 0, "device_bytes": sum(each["copied_bytes"] for each in nodes.values())}
        )
        self.assertAlmostEqual(
            report["gpus"][0]["gpu_seconds"], sum(each["gpu_seconds"] for each in nodes.values()), places=4
        )
        self.assertIn("cuda:0", {span["track"] for span in report["timeline"]["spans"]})
        for table, same in zip(report["tables"], on_host["tables"], strict=True):
            self.assertEqual(table | {"bytes": 0}, same | {"bytes": 0})
        text = self.weft("profile", "--show", self.write("profile.json", json.dumps(report))).stdout
        self.assertRegex(text, r"(?s)By node on GPUs.*\n  log +cpu .* KiB\n.*By node,")
        self.check_trace(report["transfers"]["device_bytes"])

    def check_trace(self, copied_bytes: int) -> None:
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        (group,) = (e["pid"] for e in events if e["name"] == "process_name" and e["args"]["name"] == "cuda:0")
        slices = [e for e in events if e["ph"] == "X" and e["pid"] == group]
        self.assertEqual({e["cat"] for e in slices}, {"ahead", "forward", "backward", "update"})
        self.assertEqual(sum(e["args"].get("copied_bytes", 0) for e in slices), copied_bytes)
        for first, second in itertools.pairwise(sorted(slices, key=lambda e: (e["tid"], e["ts"], e["dur"]))):
            if first["tid"] == second["tid"]:
                self.assertLessEqual(first["ts"] + first["dur"], second["ts"] + 0.001)
