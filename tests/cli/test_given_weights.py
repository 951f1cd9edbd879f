"""Training on from weights that were imported, or loaded into a changed graph."""

from __future__ import annotations

import itertools
from typing import Any

from harness import CommandTest, Node, node


def lookup(*ids: int, **attributes: Any) -> list[Node]:
    """The gradient by each id's row is `slope`."""
    return [
        node("t", "embedding_table", **{"dim": 1, "init": 0, **attributes}),
        node("ids", "constant", value=ids, dtype="id"),
        node("rows", "embedding", "t", "ids"),
        node("slope", "constant", value=1),
        node("loss", "mul", "rows", "slope"),
        node("size", "table_size", "t"),
    ]


VARIABLE = [node("t", "variable", init=[0, 0]), node("slope", "constant", value=1), node("loss", "mul", "t", "slope")]
SGD = node("step", "sgd", "loss", learning_rate=1)
FTRL = node("step", "ftrl", "loss", learning_rate=0.1, l1=0.5, l2=2, beta=1)
KINDS = {"hash table": lookup(0, 1), "array": lookup(0, 1, rows=2), "variable": VARIABLE}


class GivenWeights(CommandTest):
    def graph(self, *nodes: Node) -> str:
        return self.write_graph(*nodes, train=["step"])

    def put(self, model: str, rows: str) -> None:
        self.weft("inspect", model, "t", "--import", self.write("rows.tsv", rows), "--out=model")

    def step(self, model: str, *flags: str) -> str:
        return self.weft("train", model, "--steps=1", "--out=model", *flags).stderr

    def assert_weights(self, *wanted: float) -> None:
        self.weft("inspect", "model", "t", "--export=out.tsv")
        rows = sorted(line.split("\t") for line in (self.folder / "out.tsv").read_text().splitlines())
        self.assertEqual(len(rows), len(wanted))
        for row, weight in zip(rows, wanted, strict=True):
            self.assertAlmostEqual(float(row[1]), weight, places=5)

    def test_ftrl_goes_on_from_imported_weights(self) -> None:
        for kind, nodes in KINDS.items():
            with self.subTest(kind):
                self.put(self.graph(*nodes, FTRL), "0\t3\n1\t-2\n")
                self.step("model", "--set=slope.value=0")
                self.assert_weights(3, -2)
                self.step("model", "--set=slope.value=1")
                self.put("model", "0\t0\n1\t7\n")
                self.step("model", "--set=slope.value=0")
                self.assert_weights(0, 7)

    def test_ftrl_goes_on_from_another_optimizers_weights(self) -> None:
        for kind, nodes in KINDS.items():
            with self.subTest(kind):
                self.weft("train", self.graph(*nodes, SGD), "--steps=2", "--out=old")
                self.step("old", "--set=step.op=ftrl", "--set=slope.value=0")
                self.assert_weights(-2, -2)
                self.step(self.graph(*nodes, FTRL), "--warm-start=old", "--set=slope.value=0")
                self.assert_weights(-2, -2)

    def test_ftrl_goes_on_from_an_export(self) -> None:
        bare = node("step", "ftrl", "loss", learning_rate=0.1, initial_accumulator=0)
        for (kind, nodes), optimizer in itertools.product(KINDS.items(), (FTRL, bare)):
            with self.subTest(kind, optimizer=optimizer):
                self.put(self.graph(*nodes, optimizer), "0\t3\n1\t-2\n")
                self.weft("export", "model", "--out=serving")
                self.step("serving", "--set=slope.value=0")
                self.assert_weights(3, -2)

    def test_rows_from_an_export_expire_as_if_just_trained(self) -> None:
        self.weft("train", self.graph(*lookup(0, expire_steps=4), SGD), "--steps=9", "--out=old")
        self.weft("export", "old", "--out=serving")
        self.step("serving", "--set=ids.value=[1]")
        self.assert_weights(-9, -1)
        self.weft("train", "model", "--steps=8", "--out=model")
        self.assert_weights(-9)

    def test_adams_correction_goes_with_its_moments(self) -> None:
        """With a constant gradient, a corrected step is as long as the rate."""
        graph = self.graph(*VARIABLE, node("step", "adam", "loss", learning_rate=1, beta2=0.5))
        self.weft("train", graph, "--steps=3", "--out=old")
        self.step(graph, "--warm-start=old", '--set=step.schedule={"warmup_steps": 4}')
        self.assert_weights(-3.25, -3.25)
        self.step("old", "--set=step.op=adamw", "--set=step.weight_decay=0")
        self.assert_weights(-4, -4)
        self.step(graph, "--warm-start=old", "--set=t.init=[0, 0, 0]")
        self.assert_weights(-1, -1, -1)
        self.weft("export", "old", "--out=serving")
        self.step("serving")
        self.assert_weights(-4, -4)

    def test_a_resized_filter_restarts_and_the_rows_stay(self) -> None:
        graph = self.graph(*lookup(0, admit_count=2, admit_bytes=4096), SGD)
        self.weft("train", graph, "--steps=2", "--out=old")
        self.step("old", "--set=ids.value=[1]")
        self.weft("train", "model", "--steps=1", "--set=t.admit_bytes=8192", "--out=model")
        self.assert_weights(-1)
        said = self.step(graph, "--warm-start=old", "--set=t.admit_bytes=8192")
        self.assertRegex(said, 'starting afresh: .*"t:sightings"')
        self.assert_weights(-2)

    def test_a_cap_refuses_a_large_import_and_evicts_imported_rows_first(self) -> None:
        graph = self.graph(*lookup(0, 1, max_bytes=4 * 44), SGD)  # four rows
        five = self.write("five.tsv", "".join(f"{i}\t5\n" for i in range(5)))
        self.assert_fails(["inspect", graph, "t", "--import", five, "--out=model"], "5 rows", '"max_bytes"')
        self.put(graph, "0\t5\n1\t5\n2\t6\n3\t6\n")
        self.step("model", "--set=ids.value=[0, 1, 8, 9]")
        self.assert_weights(4, 4, -1, -1)

    def test_a_warm_start_mentions_another_seed(self) -> None:
        graph = self.graph(*lookup(0), SGD)
        self.weft("train", graph, "--steps=1", "--seed=7", "--out=old")
        self.assertIn("the model's seed is 7, and this one's 0", self.step(graph, "--warm-start=old"))
        self.assertNotIn("seed", self.step(graph, "--warm-start=old", "--seed=7"))

    def test_a_click_tables_counts_are_not_taken_for_weights(self) -> None:
        clicks = [node("t", "click_table", dim=2), *lookup(0)[1:], node("label", "constant", value=[1])]
        self.weft(
            "train", self.graph(*clicks, node("step", "click_adagrad", "loss", "label")), "--steps=1", "--out=old"
        )
        said = self.step(self.graph(*lookup(0, dim=3), SGD), "--warm-start=old")
        self.assertIn('"t" starts afresh: it was saved as a click_table', said)
        self.assert_weights(-1)

    def test_negative_ids_are_not_flags(self) -> None:
        self.put(self.graph(*lookup(0), SGD), "-1\t5\n2\t6\n-3\t7\n")
        lines = self.weft_lines("inspect", "model", "t", "--id", "2", "-1", "-3", "--json")
        self.assertEqual([line["row"] for line in lines], [[6], [5], [7]])
