"""`weft train` and `weft eval`."""

import math
import shutil

from harness import DEEPFM, CommandTest, clicks, node


class Learning(CommandTest):
    def scores(self, model: str) -> str:
        return self.weft("predict", model, "--data", "-", stdin=clicks(300, 2)).stdout

    def test_learns_what_holds_for_other_rows(self) -> None:
        test = self.write("test.csv", clicks(2000, 2))
        before = self.weft_json("eval", DEEPFM, "--data", test)
        self.train(rows=50000)
        after = self.weft_json("eval", "model", "--data", test)
        self.assertEqual(list(after), ["rows", "loss", "auc"])
        self.assertEqual(after["rows"], 2000)
        self.assertLess(before["auc"], 0.62)
        self.assertGreater(after["auc"], 0.68)
        self.assertLess(after["loss"], before["loss"])

    def test_eval_agrees_with_the_predictions(self) -> None:
        self.train()
        labels = [row.startswith("1") for row in clicks(300, 2).splitlines()[1:]]
        pairs = list(zip(labels, map(float, self.scores("model").split()[1:])))
        loss = -sum(math.log(score if label else 1 - score) for label, score in pairs) / len(pairs)
        wins = [(a > b) + (a == b) / 2 for yes, a in pairs if yes for also, b in pairs if not also]
        metrics = self.weft_json("eval", "model", "--data", "-", stdin=clicks(300, 2))
        self.assertAlmostEqual(metrics["loss"], loss, delta=1e-5)
        self.assertAlmostEqual(metrics["auc"], sum(wins) / len(wins), delta=1e-4)

    def test_thread_count_changes_no_prediction(self) -> None:
        for threads in "125":
            self.train("--threads", threads, "--set", "log.batch_size=1000", rows=3500, out=threads)
        self.assertEqual(self.scores("1"), self.scores("2"))
        self.assertEqual(self.scores("1"), self.scores("5"))

    def test_seed_changes_the_model(self) -> None:
        self.train(out="plain")
        self.train("--seed=0", out="zero")
        self.train("--seed", str(2**64 - 1), out="other")
        self.assertEqual(self.scores("plain"), self.scores("zero"))
        self.assertNotEqual(self.scores("plain"), self.scores("other"))

    def test_training_a_model_goes_on_where_it_stopped(self) -> None:
        self.train("--epochs", "2", rows=1024, out="unbroken")
        self.train(rows=1024)
        self.weft("train", "model", "--data", "train.csv", "--out", "model")
        self.assertEqual(self.scores("model"), self.scores("unbroken"))

    def test_a_model_needs_no_file_it_came_from(self) -> None:
        shutil.copy(DEEPFM, self.folder / "own.json")
        self.weft("train", "own.json", "--data", self.write("own.csv", clicks(300, 1)), "--out", "model")
        before = self.scores("model")
        (self.folder / "own.json").unlink()
        (self.folder / "own.csv").unlink()
        (self.folder / "model").rename(self.folder / "moved")
        self.assertEqual(self.scores("moved"), before)


class Looping(CommandTest):
    def test_one_epoch_replaces_the_graphs_repeat(self) -> None:
        summary = self.train("--set", "log.repeat=3")
        self.assertEqual((summary["rows"], summary["steps"], summary["epochs"]), (1000, 4, 1))

    def test_epochs(self) -> None:
        summary = self.train("--epochs", "3")
        self.assertEqual((summary["rows"], summary["epochs"]), (3000, 3))

    def test_steps_stop_early(self) -> None:
        self.assertEqual(self.train("--steps", "2")["rows"], 512)

    def test_steps_alone_follow_the_graphs_repeat(self) -> None:
        self.assertEqual(self.train("--steps", "9")["steps"], 4)
        self.assertEqual(self.train("--steps", "9", "--set", 'log.repeat="forever"')["steps"], 9)

    def test_steps_train_a_graph_without_a_source(self) -> None:
        graph = self.write_graph(
            node("w", "variable", init=8), node("step", "sgd", "w", learning_rate=1), train=["step"]
        )
        self.assert_fails(["train", graph, "--no-save"], "steps")
        self.weft("train", graph, "--steps", "3", "--out", "model")
        self.assertEqual(self.weft_lines("run", "model", "w"), [{"w": 5}])

    def test_several_files(self) -> None:
        files = [self.write("a.csv", clicks(300, 1)), self.write("b.csv", clicks(50, 2))]
        self.assertEqual(self.weft_json("train", DEEPFM, "--data", *files, "--no-save")["rows"], 350)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), files)

    def test_validation_matches_eval_and_changes_nothing(self) -> None:
        valid = self.write("valid.csv", clicks(300, 2))
        summary = self.train("--epochs", "2", "--valid", valid)
        self.train("--epochs", "2", out="alone")
        self.assertEqual(summary["valid"], self.weft_json("eval", "model", "--data", valid))
        self.assertEqual(summary["valid"], self.weft_json("eval", "alone", "--data", valid))

    def test_eval_reads_each_row_once(self) -> None:
        settings = ["--set", "log.repeat=3", "--set", "log.drop_remainder=true"]
        self.assertEqual(self.weft_json("eval", DEEPFM, "--data", "-", *settings, stdin=clicks(300, 2))["rows"], 300)

    def test_an_optimizer_in_no_collection_gets_a_notice(self) -> None:
        nodes = [
            node("ids", "constant", value=[1], dtype="id"),
            node("label", "constant", value=[1]),
            node("table", "click_table", dim=2),
            node("rows", "embedding", "table", "ids"),
            node("loss", "dense", "rows", units=1),
            node("table_step", "click_adagrad", "loss", "label"),
            node("step", "sgd", "loss", learning_rate=0.1),
        ]
        command = ["train", "graph.json", "--steps=1", "--no-save"]
        self.write_graph(*nodes, train=["step"])
        self.assertIn('the optimizer "table_step" is in no collection', self.weft(*command).stderr)
        for lists in ({"train": ["step", "table_step"]}, {"train": ["step"], "tables": ["table_step"]}):
            self.write_graph(*nodes, **lists)
            self.assertNotIn("optimizer", self.weft(*command).stderr)

    def test_a_graph_in_place_of_a_model_gets_a_notice(self) -> None:
        self.train()
        for verb, flag in (("eval", "--data=train.csv"), ("predict", "--data=train.csv"), ("export", "--out=e")):
            self.assertIn("its weights are untrained", self.weft(verb, DEEPFM, flag).stderr)
            self.assertNotIn("untrained", self.weft(verb, "model", flag).stderr)

    def test_a_seed_that_a_model_ignores_gets_one_notice(self) -> None:
        self.train("--seed=3")
        command = ["train", "model", "--data=train.csv", "--valid=train.csv", "--no-save"]
        self.assertEqual(self.weft(*command, "--seed=4").stderr.count("the model keeps its own, 3"), 1)
        self.assertNotIn("--seed", self.weft(*command, "--seed=3").stderr)

    def test_a_metric_cannot_hide_a_key_of_the_commands(self) -> None:
        self.write_graph(node("n", "from_tensor", value=[0, 1, 2]), node("rows", "reduce_max", "n"), metrics=["rows"])
        self.assertEqual(self.weft_json("eval", "graph.json"), {"rows": 3, "metrics.rows": 2})

    def test_auc_of_one_class_is_null(self) -> None:
        data = self.write("one.csv", "1,1,5,u0,ad0,site0,phone\n")
        self.assertIsNone(self.weft_json("eval", DEEPFM, "--data", data)["auc"])
        self.assertRegex(
            self.weft("eval", DEEPFM, "--data", data).stdout, r"^rows +1\nloss +\d\.\d+\nauc +undefined\n$"
        )


class Failing(CommandTest):
    def assert_spares_the_model(self, args: list[str], *texts: str) -> None:
        self.train(rows=300)
        before = self.snapshot("model")
        self.assertTrue(before)
        self.assert_fails(["train", *args, "--out", "model"], *texts)
        self.assertEqual(self.snapshot("model"), before)

    def test_bad_graph(self) -> None:
        graph = self.write_graph(node("x", "constant", value=1), node("y", "sigmod", "x"))
        self.assert_spares_the_model([graph, "--data", "train.csv"], "graph.json:3", '"y"', "sigmod", "sigmoid")

    def test_bad_row(self) -> None:
        data = self.write("bad.csv", clicks(1000, 1) + "1,1,cheap,u0,ad0,site0,phone\n")
        self.assert_spares_the_model([DEEPFM, "--data", data], "bad.csv:1002", "price", "cheap")
        self.assert_fails(["eval", "model", "--data", data], "bad.csv:1002", "price", "cheap")

    def test_bad_validation_row(self) -> None:
        valid = self.write("valid.csv", clicks(50, 2) + "1,2\n")
        self.assert_spares_the_model([DEEPFM, "--data", "train.csv", "--valid", valid], "valid.csv:52")

    def test_missing_files(self) -> None:
        self.assert_spares_the_model([DEEPFM, "--data", "absent.csv"], "absent.csv", "No such file")
        self.assert_fails(["train", "absent.json", "--no-save"], "absent.json", "No such file")

    def test_no_rows(self) -> None:
        for text in ("", clicks(0, 1)):
            data = self.write("empty.csv", text)
            self.assert_spares_the_model([DEEPFM, "--data", data], "empty.csv has no rows")
            self.assert_fails(["eval", "model", "--data", data], "empty.csv has no rows")

    def test_fewer_rows_than_a_whole_batch(self) -> None:
        start = ["train", DEEPFM, "--data", self.write("few.csv", clicks(3, 1)), "--no-save"]
        self.assert_fails([*start, "--set", "log.drop_remainder=true"], "drops every row", "only 3")

    def test_faults_of_validation_and_destination_come_before_training(self) -> None:
        start = ["train", DEEPFM, "--data", self.write("bad.csv", "1,2\n")]
        self.assert_fails([*start, "--no-save", "--valid", "absent.csv"], "absent.csv")
        self.assert_fails([*start, "--no-save", "--valid", self.write("other.csv", "1,2,3\n")], "other.csv:1")
        self.assert_fails([*start, "--no-save", "--valid", "-", "--epochs=2"], "only once", status=2)
        (self.folder / "papers").mkdir()
        self.write("papers/thesis.txt", "irreplaceable")
        self.assert_fails([*start, "--out", "papers"], "papers")
        self.assertEqual(list(self.snapshot("papers").values()), [b"irreplaceable"])
