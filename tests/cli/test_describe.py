"""`weft check` and `weft ops`."""

import re

from harness import DEEPFM, ROOT, CommandTest, node


class Check(CommandTest):
    def test_lists_types_without_any_data(self) -> None:
        text = self.weft("check", DEEPFM).stdout
        self.assertRegex(text, r"(?m)^pairs/vectors +embedding +float32 \[-1, 4, 8\]$")
        self.assertRegex(text, r"(?m)^ +tokens: sparse id \[-1, 4\]$")
        self.assertRegex(text, r"(?m)^step +adagrad +update$")
        count = len(re.findall(r"(?m)^\S", text)) - 1
        self.assertEqual(text.splitlines()[-1], f"ok: {count} nodes; collections train, metrics, predict")

    def test_json_shows_settings(self) -> None:
        report = self.weft_json("check", DEEPFM, "--set", "pairs/table.dim=3")
        outputs = {each["name"]: each["outputs"] for each in report["nodes"]}
        self.assertEqual(outputs["deep/tokens"], [{"name": "", "kind": "dense", "dtype": "float32", "shape": [-1, 12]}])
        self.assertEqual(report["collections"], ["train", "metrics", "predict"])

    def test_plans_collections_that_need_feeds(self) -> None:
        nodes = [
            node("x", "placeholder", shape=[2]),
            node("w", "variable", init=[1, 2]),
            node("loss", "mean_squared_error", "w", "x"),
            node("one", "sgd", "loss", learning_rate=1),
            node("two", "sgd", "loss", learning_rate=1),
        ]
        self.weft("check", self.write_graph(*nodes, train=["one"], other=["two"]))
        self.assert_fails(["check", self.write_graph(*nodes, train=["one", "two"])], '"w"')

    def test_names_the_fault(self) -> None:
        self.assert_fails(["check", self.write("cut.json", '{"weft": 1,\n"nodes": [')], "cut.json:2")


class Ops(CommandTest):
    def test_lists_every_op_under_its_family(self) -> None:
        text = self.weft("ops").stdout
        ops = self.weft_json("ops")
        self.assertLessEqual({"read", "embedding", "dense", "adagrad"}, {op["name"] for op in ops})
        for op in ops:
            self.assertEqual(text.splitlines().count(op["family"]), 1, op["family"])
            self.assertRegex(text, rf"(?m)^{op['family']}\n(  .*\n)*  {op['name']} ")

    def test_describes_one(self) -> None:
        self.assertRegex(self.weft("ops", "dense").stdout, r"(?s)^dense\(\w+\).*units: .*\(required\).*relu")
        attributes = {each["name"]: each for each in self.weft_json("ops", "dense")["attributes"]}
        self.assertEqual(attributes["activation"]["default"], "none")
        self.assertIn("relu", attributes["activation"]["choices"])

    def test_suggests_a_name(self) -> None:
        self.assert_fails(["ops", "embeding"], 'did you mean "embedding"?')

    def test_the_reference_page_is_current(self) -> None:
        page = (ROOT / "docs" / "ops.md").read_bytes().decode()
        self.assertTrue(page == self.weft("ops", "--markdown").stdout, "run: build/weft ops --markdown > docs/ops.md")
