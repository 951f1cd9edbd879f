"""weft export, and scoring with what it saves."""

from __future__ import annotations

import json
import random
import struct
from pathlib import Path
from typing import Any

from harness import DEEPFM, CommandTest, clicks, node


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """A safetensors file's tensors, and where their data starts."""
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        return json.loads(file.read(length)), 8 + length


def write_features(test: CommandTest) -> str:
    """A graph with the kinds of state that no sample has, for the log that `clicks` gives."""
    columns = [
        {"name": "clicked", "type": "float32"},
        {"name": "numbers", "type": "float32", "from": ["slot", "price"], "default": 0},
        *({"name": name, "type": "string"} for name in ("user", "ad", "site", "device")),
    ]
    listed = {"key_dtype": "string", "value_dtype": "float32", "keys": ["phone"], "values": [1], "default": 0}
    return test.write_graph(
        node("log", "read", format="csv", columns=columns),
        node("ads", "vocabulary", "log:ad", max_tokens=30),
        node("ad", "index_lookup", "ads", "log:ad"),
        node("ranks", "quantile_bucketize", "log:numbers", buckets=4),
        node("places", "concat", "ad", "ranks"),
        node("array", "embedding_table", rows=30, dim=8),
        node("vectors", "embedding", "array", "places"),
        node("flat", "flatten", "vectors"),
        node("devices", "lookup_table", **listed),
        node("phone", "lookup", "devices", "log:device"),
        node("scaled", "normalize", "log:numbers"),
        node("all", "concat", "flat", "phone", "scaled"),
        node("normed", "batch_norm", "all"),
        node("gated", "dice", "normed"),
        node("dropped", "dropout", "gated", rate=0.2),
        node("logit", "dense", "dropped", units=1),
        node("loss", "sigmoid_cross_entropy", "logit", "log:clicked"),
        node("step", "adam", "loss", learning_rate=0.01),
        train=["step"],
        predict=["logit"],
    )


class ExportTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.test = self.write("test.csv", clicks(500, 2))

    def state_file(self, model: str) -> Path:
        return next((self.folder / model).glob("state-*"))

    def scores(self, model: str, *args: str) -> str:
        return self.weft("predict", model, "--data", self.test, *args).stdout

    def test_an_export_holds_only_what_scores_need(self) -> None:
        self.train("--set", "pairs/table.admit_count=2", "--set", "pairs/table.expire_steps=100")
        report = self.weft_json("export", "model", "--out", "serving")
        self.assertEqual(report["bytes"], sum(map(len, self.snapshot("serving").values())))
        self.assertEqual(report["model_bytes"], sum(map(len, self.snapshot("model").values())))
        self.assertEqual(self.scores("serving"), self.scores("model"))
        parts = {name.partition(":")[2] for name in read_header(self.state_file("serving"))[0]}
        self.assertEqual(parts, {"", "ids", "ids_hash", "index"})

    def export_features(self) -> None:
        self.weft("train", write_features(self), "--data", self.write("train.csv", clicks(1000, 1)), "--out", "model")
        self.weft("export", "model", "--out", "serving")

    def test_fitted_state_arrays_and_moving_averages_are_exported(self) -> None:
        self.export_features()
        self.assertEqual(self.scores("serving"), self.scores("model"))

    def test_a_setting_remakes_an_exports_listed_entries(self) -> None:
        self.export_features()
        scores = self.scores("serving", "--set", "devices.values=[5]")
        self.assertEqual(scores, self.scores("model", "--set", "devices.values=[5]"))
        self.assertNotEqual(scores, self.scores("serving"))

    def test_a_setting_that_needs_a_new_fit_is_refused(self) -> None:
        self.export_features()
        for setting, name in (("ads.max_tokens=9", '"ads"'), ("ranks.buckets=3", '"ranks"')):
            for command in (["predict", "serving", "--data", self.test], ["export", "model", "--out", "other"]):
                self.assert_fails([*command, "--set", setting], name, "train with that setting first")

    def test_narrow_rows_are_smaller_and_score_nearly_the_same(self) -> None:
        self.train()
        exact = [float(line) for line in self.scores("model").splitlines()[1:]]
        sizes = []
        for rows, tolerance in (("fp32", 0), ("fp16", 1e-3), ("int8", 1e-2)):
            sizes.append(self.weft_json("export", "model", "--out", rows, "--precision", rows)["bytes"])
            got = [float(line) for line in self.scores(rows).splitlines()[1:]]
            self.assertLessEqual(max(abs(a - b) for a, b in zip(got, exact, strict=True)), tolerance)
            self.assertEqual(self.weft_json("inspect", rows)["state"]["pairs/table"]["precision"], rows)
            self.assertRegex(self.weft("inspect", rows).stdout, f"pairs/table .* {rows}\n")
        self.assertTrue(sizes[0] > sizes[1] > sizes[2], sizes)

    def test_weights_come_out_of_an_export_as_out_of_its_model(self) -> None:
        self.train()
        self.weft("export", "model", "--out", "serving")
        for model in ("model", "serving"):
            self.weft("inspect", model, "pairs/table", "--export", f"{model}.tsv")
        self.assertEqual((self.folder / "serving.tsv").read_text(), (self.folder / "model.tsv").read_text())

    def test_an_export_can_be_trained_on(self) -> None:
        self.train()
        self.weft("export", "model", "--out", "serving", "--precision", "int8")
        self.weft("train", "serving", "--data", "train.csv", "--out", "more")
        self.assertNotEqual(self.scores("more"), self.scores("serving"))
        done = self.weft("train", DEEPFM, "--data", "train.csv", "--warm-start", "serving", "--no-save")
        self.assertRegex(done.stderr, 'loaded: .*"pairs/table"')
        self.assertNotIn("not used", done.stderr)

    def test_a_delta_scores_as_a_whole_export_does(self) -> None:
        for rows in ("fp32", "int8"):
            self.train(rows=20000)
            self.weft("export", "model", "--out", rows, "--precision", rows)
            before = self.scores(rows)
            step = self.weft_json("inspect", "model")["step"]
            self.weft("train", "model", "--data", self.write("more.csv", clicks(20, 3)), "--out", "model")
            self.weft("export", "model", "--out", rows, "--precision", rows, "--delta", "--keep", "1")
            self.weft("export", "model", "--out", "whole", "--precision", rows)
            self.assertEqual(len(list((self.folder / rows).glob("delta-*"))), 1)
            self.assertEqual(self.scores(rows), self.scores("whole"))
            self.assertNotEqual(self.scores(rows), before)
            self.assertEqual(self.scores(f"{rows}/step-{step}"), before)

    def test_the_source_is_never_overwritten(self) -> None:
        self.train()
        (self.folder / "link").symlink_to("model")
        self.weft("train", "model", "--data", "train.csv", "--out", "model/inner")
        before = self.snapshot("model")
        for out in ("model", "./model/", "link"):
            self.assert_fails(["export", "model", "--out", out], "over itself")
        self.assert_fails(["export", "model/inner", "--out", "model"], "over the model that holds it")
        self.assertEqual(self.snapshot("model"), before)

    def test_swapped_names_do_not_cost_the_checkpoint(self) -> None:
        self.train()
        self.weft("export", "model", "--out", "serving")
        before = self.snapshot("model")
        self.assert_fails(["export", "serving", "--out", "model"], "over model, which is a checkpoint")
        self.assertEqual(self.snapshot("model"), before)

    def test_garbage_in_an_unchecked_export_does_no_harm(self) -> None:
        """The ballast makes it too large for its checksum to be read at the start."""
        graph = json.loads(Path(DEEPFM).read_text())
        graph["nodes"].append(node("ballast", "embedding_table", rows=1 << 16, dim=65, init=0))
        data = self.write("train.csv", clicks(1000, 1))
        self.weft("train", self.write("large.json", json.dumps(graph)), "--data", data, "--out", "model")
        self.weft("export", "model", "--out", "serving")
        state = self.state_file("serving")
        tensors, start = read_header(state)
        noise = random.Random(1).randbytes
        for part, fill in (("ids", noise), ("index", noise), ("index", lambda size: b"\xff" * size)):
            begin, end = tensors[f"pairs/table:{part}"]["data_offsets"]
            with state.open("r+b") as file:
                file.seek(start + begin)
                file.write(fill(end - begin))
            self.assertEqual(len(self.scores("serving").splitlines()), 501)
        self.assert_fails(["inspect", "serving"], "does not match its checksum")
        self.assert_fails(["export", "serving", "--out", "again"], "does not match its checksum")
