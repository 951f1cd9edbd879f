"""The files that flags write spoil no input, no model, and not each other."""

import os

from harness import CommandTest, node

FLAGS = (["train", "--no-save", "--trace"], ["train", "--no-save", "--metrics"], ["profile", "--html"])


class Destinations(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "logs").mkdir()
        self.write("logs/a.csv", "y,word\n1,a\n0,b\n")
        self.write("words.tsv", "a\nb\n")
        columns = [{"name": "y", "type": "float32"}, {"name": "word", "type": "string"}]
        self.write_graph(
            node("log", "read", files="logs", columns=columns),
            node("words", "vocabulary", file="words.tsv"),
            node("h", "dense", "log:y", units=1),
            node("loss", "mean_squared_error", "h", "log:y"),
            node("step", "sgd", "loss", learning_rate=0.1),
            train=["step"],
        )

    def assert_refused(self, args: list[str], text: str) -> None:
        before = self.snapshot(".")
        self.assert_fails(args, text, status=2)
        self.assertEqual(self.snapshot("."), before)

    def test_files_that_only_the_graph_names_are_inputs(self) -> None:
        os.link(self.folder / "logs/a.csv", self.folder / "twin.csv")
        for flag in FLAGS:
            for path in ("logs/a.csv", "./words.tsv", "twin.csv"):
                self.assert_refused([*flag, path, "graph.json"], "is an input")
        self.assert_refused(["inspect", "graph.json", "h/bias", "--export", "words.tsv"], "is an input")

    def test_a_new_file_cannot_join_the_data(self) -> None:
        (self.folder / "link").symlink_to("logs/new.json")
        for flag in FLAGS:
            self.assert_refused([*flag, "link", "graph.json"], "would be read as an input through logs")
            self.assert_refused([*flag, "b.tsv", "graph.json", "--data", "*.tsv"], "through *.tsv")
            self.weft(*flag, "logs/~$hidden", "graph.json")

    def test_feeds_and_imports_are_inputs(self) -> None:
        self.weft("inspect", "graph.json", "h/bias", "--export", "bias.npy")
        self.assert_refused(["run", "graph.json", "h", "--feed", "h/bias=bias.npy", "--trace", "bias.npy"], "an input")
        imports = ["inspect", "graph.json", "h/bias", "--import", "bias.npy", "--out", "model"]
        self.assert_refused([*imports, "--trace", "bias.npy"], "is an input")
        self.weft("run", "graph.json", "h", "--trace", "h")

    def test_nothing_is_written_in_a_model(self) -> None:
        self.weft("train", "graph.json", "--out", "model")
        (self.folder / "link").symlink_to("model/manifest.json")
        for flag in FLAGS:
            for path in ("model/log", "link"):
                self.assert_refused([*flag, path, "graph.json"], "a model's folder")
        self.assert_refused(["inspect", "model", "h/bias", "--export", "model/bias.tsv"], "a model's folder")

    def test_two_flags_cannot_write_one_file_by_different_names(self) -> None:
        (self.folder / "link").symlink_to("log")
        train = ["train", "graph.json", "--metrics", "log"]
        for name in ("./log", "link", "logs/../log"):
            self.assert_refused([*train, "--no-save", "--trace", name], "--trace and --metrics would both write")
        self.assert_refused([*train, "--out", "./log"], "--out and --metrics would both write")
        export = ["inspect", "graph.json", "h/bias", "--export", "w.npy", "--trace", "w.ids.npy"]
        self.assert_refused(export, "would both write")
        self.assert_fails([*train, "--out", "log/model"], "cannot save a model as log/model")
        self.assertFalse((self.folder / "log").exists())
        self.weft("train", "graph.json", "--no-save", "--metrics", os.devnull, "--trace", os.devnull)
