"""Past each limit of docs/limits.md comes a refusal, in little memory. Below them, large graphs work.

WEFT_TEST_NODES sets the size of those graphs.
"""

from __future__ import annotations

import gzip
import json
import os
import resource
import struct
import subprocess
import unittest
from typing import Any

import large_graphs
from harness import HANG_SECONDS, WEFT, CommandTest, Node, node

MIB = 1 << 20
SANITIZED = any(mark in WEFT.read_bytes() for mark in (b"__asan_init", b"__tsan_init"))
NODES = int(os.environ.get("WEFT_TEST_NODES", "1100" if SANITIZED else "3000"))


def gzip_bomb(text: bytes, mebibytes: int) -> bytes:
    """`text` again and again."""
    return gzip.compress(text * (MIB // len(text))) * mebibytes


def zstd_bomb(byte: bytes, mebibytes: int, window_log: int = 17) -> bytes:
    """One frame of blocks that each repeat `byte` 128 Ki times."""
    block = struct.pack("<I", (128 << 10) << 3 | 2)[:3] + byte
    return b"\x28\xb5\x2f\xfd\x00" + bytes([(window_log - 10) << 3]) + block * (8 * mebibytes) + b"\x01\x00\x00"


def reader(**column: Any) -> Node:
    return node("y", "read", files="data", columns=[{"name": "a", "type": "id", **column}], delimiter=",", header=False)


class Capped(CommandTest):
    def capped(self, *args: str, mebibytes: int, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Also has a small stack. A sanitizer needs more of both, and is given it."""

        def set_caps() -> None:
            resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB, mebibytes * MIB))
            resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

        done = subprocess.run(
            [str(WEFT), *args, "--threads", "1"],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
            check=False,
            preexec_fn=None if SANITIZED else set_caps,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done


@unittest.skipIf(SANITIZED, "a sanitizer cannot start under a cap on memory")
class PastTheLimits(Capped):
    def refused(self, message: str, *args: str, mebibytes: int = 256) -> None:
        self.assertIn(message, self.capped(*(args or ("run", "graph.json", "y")), mebibytes=mebibytes, status=1).stderr)

    def write_blocks(self, depth: int, uses: int, parameter: Any = 0) -> None:
        blocks = {}
        for level in range(depth):
            inner = {"op": f"b{level + 1}", "p": parameter} if level + 1 < depth else {"op": "constant", "value": "$p"}
            nodes = [{"name": f"n{i}", **inner} for i in range(uses)]
            blocks[f"b{level}"] = {"parameters": {"p": 0}, "nodes": nodes, "outputs": ["n0"]}
        self.write("graph.json", json.dumps({"weft": 1, "blocks": blocks, "nodes": [node("y", "b0", p=0)]}))

    def test_a_huge_graph_file(self) -> None:
        os.truncate(self.folder / self.write("graph.json", "{"), 257 * MIB)
        self.refused("graph.json is larger than the limit of 256 MiB")

    def test_too_many_nodes(self) -> None:
        self.write("graph.json", '{"weft": 1, "nodes": [' + "{}," * 1000000 + "{}]}")
        self.refused("graph.json:1: 1000001 nodes are past the limit of 1000000")

    def test_deep_json(self) -> None:
        self.write("graph.json", "\n" + "[" * MIB)
        self.refused("graph.json:2: lists and objects nest deeper than the limit of 128")

    def test_a_setting_cannot_make_a_model_too_deep_to_open(self) -> None:
        save = ["run", self.write_graph(node("y", "variable", shape=[1])), "y", "--out", "model", "--set"]
        for key, depth in (("comment", 126), ("comment.more", 125)):
            self.refused(
                "it nests the graph deeper than the limit of 128", *save, f"y.{key}={'[' * depth}{']' * depth}"
            )
        self.weft(*save, f"y.comment={'[' * 125}{']' * 125}")
        self.weft("check", "model")

    def test_deep_jsonl(self) -> None:
        self.write_graph(node("y", "read", files="data", format="jsonl", columns=[{"name": "a", "type": "id"}]))
        self.write("data", '{"a": 1}\n{"b": ' + "[" * MIB)
        self.refused("data:2: ")
        self.refused("limit of 128")

    def test_blocks_that_nest_or_multiply(self) -> None:
        self.write_blocks(depth=5000, uses=1)
        self.refused('block "b15": using "b16" nests blocks deeper than the limit of 16')
        self.write_blocks(depth=16, uses=100)
        self.refused('block "b0": with this use, blocks expand to more than the limit of 100000 nodes')

    def test_parameters_that_multiply(self) -> None:
        self.write_blocks(depth=16, uses=1, parameter=["$p"] * 100)
        self.refused("more than the limit of 256 MiB", mebibytes=512)

    def test_a_tensor_that_is_too_large_for_weft_or_for_the_machine(self) -> None:
        self.write_graph(node("y", "mock_dense", shape=[1 << 20, (1 << 20) + 1]))
        self.refused('node "y" (mock_dense): "shape": shape [1048576, 1048577] is past the limit of 2^40 elements')
        self.write_graph(node("y", "variable", shape=[1 << 15, 1 << 15]))
        self.refused('node "y" (variable): out of memory: cannot allocate 4096 MiB')

    def test_too_many_fields(self) -> None:
        self.write_graph(reader(**{"from": "a1..a9999999999"}))
        self.refused('column "a": "a1..a9999999999" goes past the limit of 65536 fields')

    def test_a_long_bag(self) -> None:
        self.write_graph(reader(split=";", cutoff=5))
        self.write("data", "1\n" + "1;" * 4 * MIB + "1\n")
        self.refused('data:2: field "a": the bag is longer than the limit of 1048576')

    def test_an_endless_line(self) -> None:
        words = node("words", "vocabulary", file="data")
        first = gzip.compress(b"1\n")
        for bomb, line in ((first + gzip_bomb(b"1", 8192), 2), (zstd_bomb(b"1", 8192), 1)):
            (self.folder / "data").write_bytes(bomb)
            for nodes in ([reader()], [words, node("y", "table_size", "words")]):
                with self.subTest(op=nodes[0]["op"], line=line):
                    self.write_graph(*nodes)
                    self.refused(f"data:{line}: the line is longer than the limit of 16 MiB")

    def test_an_endless_quote(self) -> None:
        self.write_graph(reader())
        (self.folder / "data").write_bytes(gzip.compress(b'1\n"') + gzip_bomb(b"1\n", 8192))
        self.refused("data:2: a quote is not closed within the limit of 16 MiB")

    def test_a_large_zstd_window(self) -> None:
        self.write_graph(reader())
        (self.folder / "data").write_bytes(zstd_bomb(b"\n", 1, window_log=28))
        self.refused("data: the zstd data needs a window above the limit of 128 MiB")
        (self.folder / "data").write_bytes(zstd_bomb(b"\n", 1, window_log=27))
        self.refused("data: out of memory: cannot allocate a zstd window of up to 128 MiB", mebibytes=128)

    def test_a_model_that_is_too_large_to_map(self) -> None:
        self.weft("run", self.write_graph(node("y", "variable", shape=[1])), "y", "--out", "model")
        (state,) = (self.folder / "model").glob("state-*")
        os.truncate(state, 1024 * MIB)
        self.refused(f"model: cannot map the {1024 * MIB} bytes of {state.name}", "run", "model", "y")

    def test_a_bomb_of_short_lines_is_streamed_or_says_what_it_needs(self) -> None:
        (self.folder / "data").write_bytes(gzip_bomb(b"1234567\n", 8192))
        self.write_graph(reader())
        self.assertEqual(self.capped("run", "graph.json", "y", mebibytes=256).stdout.count("1234567"), 256)
        self.write_graph(node("words", "vocabulary", file="data"), node("y", "table_size", "words"))
        self.refused("data: out of memory: cannot allocate ")

    def test_a_huge_npy_file(self) -> None:
        self.write_graph(node("y", "placeholder", shape=[-1]))
        os.truncate(self.folder / self.write("y.npy", ""), 16385 * MIB)
        self.refused("y.npy is larger than the limit of 16384 MiB", "run", "graph.json", "y", "--feed", "y=y.npy")


class LargeGraphs(Capped):
    reserved = 0  # MiB

    def use(self, *args: str) -> str:
        """Memory that grew with the square of the nodes would not fit."""
        return self.capped(*args, mebibytes=192 + NODES // 16 + self.reserved).stdout

    def losses(self, graph: large_graphs.Graph, *data: str) -> list[float]:
        """Before and after a step, the second from the saved model."""
        self.write("graph.json", json.dumps(graph))
        self.write("data.csv", large_graphs.data(NODES))
        before = self.use("run", "graph.json", "loss", "@train", "--out", "model", *data).splitlines()[0]
        return [json.loads(line)["loss"] for line in (before, self.use("run", "model", "loss", *data))]

    def test_a_chain_of_100000_nodes_trains_in_a_small_stack(self) -> None:
        self.write("graph.json", json.dumps(large_graphs.chain(NODES if SANITIZED else 100000)))
        self.capped("run", "graph.json", "@train", "--out", "model", mebibytes=768)
        self.assertEqual(self.capped("run", "model", "loss", mebibytes=768).stdout, '{"loss": 0.5}\n')

    def test_many_layers_are_planned_drawn_profiled_and_served(self) -> None:
        count = NODES // 4
        losses = self.losses(large_graphs.layers(count))
        self.assertLess(losses[1], losses[0])
        self.assertIn(f"h{count}", self.use("check", "model", "--plan"))
        self.assertIn(f"h{count}", self.use("draw", "model"))
        self.assertIn(f'"h{count}"', self.use("profile", "model", "--steps", "2", "--json"))
        self.use("export", "model", "--out", "export")
        self.assertEqual(json.loads(self.use("run", "export", "loss"))["loss"], losses[1])

    def test_a_sum_of_thousands_of_variables(self) -> None:
        self.assertEqual(self.losses(large_graphs.wide_sum(NODES)), [NODES, NODES / 2])

    def test_every_input_of_a_wide_concat_keeps_its_place_and_gets_its_gradient(self) -> None:
        graph = large_graphs.wide_concat_of_unknown_lengths(NODES)
        self.write("graph.json", json.dumps(graph))
        before, _, after = map(json.loads, self.use("run", "graph.json", "all", "@train", "all").splitlines())
        self.assertEqual(before["all"], list(range(NODES)))
        self.assertEqual(after["all"], [i / 2 for i in range(NODES)])

    def test_every_factor_of_a_wide_product_gets_its_gradient(self) -> None:
        self.write("graph.json", json.dumps(large_graphs.wide_product(NODES)))
        *_, after = self.use("run", "graph.json", "@train", f"v0,v31,v32,v{NODES - 1}").splitlines()
        self.assertEqual(list(json.loads(after).values()), [[1.5], [0], [0], [0]])

    def test_thousands_of_tables(self) -> None:
        self.reserved = 16 * NODES
        self.assertEqual(self.losses(large_graphs.tables(NODES), "--data=data.csv"), [2 * NODES, 0])

    def test_thousands_of_columns(self) -> None:
        self.assertEqual(self.losses(large_graphs.columns(NODES), "--data=data.csv")[0], 2 * NODES)

    def test_a_callback_with_100000_outputs_names_the_one_that_repeats(self) -> None:
        count = NODES if SANITIZED else 100000
        outputs = [{"name": name, "shape": []} for name in (*large_graphs.names("o", count), "o7")]
        self.write_graph(node("y", "callback", function="f", outputs=outputs))
        refusal = self.capped("check", "graph.json", mebibytes=256, status=1).stderr
        self.assertIn(f'output {count + 1}: there is already an output called "o7"', refusal)

    def test_long_lists_of_variables(self) -> None:
        before, after = self.losses(large_graphs.listed_variables(NODES))
        self.assertEqual(before - after, (NODES - NODES // 2) / 2)

    def test_long_lists_of_values(self) -> None:
        self.assertEqual(self.losses(large_graphs.long_lists(NODES))[0], 2 * NODES)
