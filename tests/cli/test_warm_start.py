"""`weft train --warm-start`."""

from __future__ import annotations

from harness import DEEPFM, CommandTest, Node, clicks, node

VARIABLES = [node("kept", "variable", init=[1, 2]), node("resized", "variable", init=[3, 4])]


class WarmStart(CommandTest):
    def files(self, model: str) -> dict[str, bytes]:
        return {path.name: data for path, data in self.snapshot(model).items()}

    def descend(self, nodes: list[Node], optimizer: str, *flags: str) -> list[str]:
        """Takes one step, which trains `kept` alone. Gives what the warm start said."""
        step = node("step", optimizer, "loss", learning_rate=1)
        graph = self.write_graph(*nodes, node("loss", "reduce_sum", "kept"), step, train=["step"])
        lines = self.weft("train", graph, "--steps=1", *flags).stderr.splitlines()
        return [line.split("warm start: ")[1] for line in lines if "warm start: " in line]

    def test_takes_what_fits_and_explains_the_rest(self) -> None:
        old = [node("dropped", "embedding_table", dim=2), node("recast", "variable")]
        self.descend([*VARIABLES, *old], "sgd", "--out=old")
        new = [
            node("kept", "variable", init=[100, 100]),
            node("resized", "variable", init=[7, 8, 9]),
            node("added", "variable", init=5),
            node("recast", "normalize", "kept"),
        ]
        self.assertEqual(
            self.descend(new, "sgd", "--warm-start=old", "--out=new"),
            [
                '"resized" starts afresh: tensor "resized" is float32 [2], but float32 [3] is needed',
                '"recast" starts afresh: the model holds another kind of state under that name',
                'loaded: "kept"',
                'not in the model, so starting afresh: "added"',
                'in the model, but not used: "dropped"',
            ],
        )
        values = self.weft_lines("run", "new", "kept,resized,added")
        self.assertEqual(values, [{"kept": [-1, 0], "resized": [7, 8, 9], "added": 5}])

    def test_names_optimizer_state_that_is_new_or_left_behind(self) -> None:
        self.descend(VARIABLES, "sgd", "--out=plain")
        said = self.descend(VARIABLES, "adagrad", "--warm-start=plain", "--out=adaptive")
        self.assertEqual(said[1:], ['not in the model, so starting afresh: "kept:step:accumulator"'])
        said = self.descend(VARIABLES, "sgd", "--warm-start=adaptive", "--no-save")
        self.assertEqual(said[1:], ['in the model, but not used: "kept:step:accumulator"'])

    def test_an_unchanged_graph_learns_as_the_model_itself_would(self) -> None:
        self.train(out="first")
        data = ["--data", self.write("more.csv", clicks(700, 2))]
        self.weft("train", "first", *data, "--out=continued")
        done = self.weft("train", DEEPFM, *data, "--valid=more.csv", "--warm-start=first", "--out=warm")
        self.assertEqual(done.stderr.count("warm start: "), 1)
        scores = [self.weft("predict", model, *data).stdout for model in ("warm", "continued", "first")]
        self.assertEqual(scores[0], scores[1])
        self.assertNotEqual(scores[0], scores[2])

    def test_resuming_starts_at_the_first_row_and_warms_only_once(self) -> None:
        self.train(out="first")
        start = ["train", DEEPFM, "--data=train.csv", "--set=log.batch_size=64", "--epochs=1", "--warm-start=first"]
        self.weft(*start, "--out=unbroken")
        self.assertIn("warm start", self.weft(*start, "--out=resumed", "--resume", "--steps=3").stderr)
        second = self.weft(*start, "--out=resumed", "--resume").stderr
        self.assertIn("after step 3", second)
        self.assertNotIn("warm start", second)
        self.assertEqual(self.files("resumed"), self.files("unbroken"))

    def test_refuses_what_is_not_a_model(self) -> None:
        self.assert_fails(["train", DEEPFM, "--no-save", "--warm-start=absent"], "cannot warm-start: absent")
