"""Each sample graph learns a signal that is planted in generated data, and its export scores the same."""

from __future__ import annotations

import csv
import json
from typing import Any

import sample_data
from harness import ROOT, CommandTest
from sample_data import CLICK_MODELS, MODELS, OTHER_MODELS, as_criteo, as_multislot, census, choices, click_rows

LEARNT = 0.8
LEAST_GAIN = 0.15
CHANCE = 0.6

# A line for each graph in samples/formats, in which {y} is the label and {k} a number that gives it away.
FORMATS = {
    "csv-adult": "30, w{k}, 1, e, 9, m, o, r, r, s, 0, 0, 40, c, {income}",
    "csv-amazon-din": "1 {k};2 {k};{k};3;{y}",
    "csv-amazon-pairs": "{k} {y}",
    "csv-avazu": "r{k},{y},14102100" + ",v{k}" * 21,
    "csv-criteo": "{y}" + "\t1" * 13 + "\tv{k}" * 26,
    "libffm-criteo": "{y} 0:{k}:1 17:99:0.5",
    "libsvm-mushroom": "{y} {k}:1 99:1",
    "slot-amazon-bst": "label:{y} history:1 history:{k} target:{k} cate:2 target_cate:{k}",
    "slot-criteo": "click:{y}" + " dense_feature:1" * 13 + "".join(f" {slot}:{{k}}" for slot in range(1, 27)),
    "slot-value-first": "{y}:1 {k}:2 99:409",
    "xdl-grouped": "r{k}|g{k}|upv14@{k}:1;ufav3@{k}:1|a@1,2,3|0,{y}|1",
}


class SamplesTest(CommandTest):
    def learn(self, name: str, train: str, test: str, epochs: int, metrics: tuple[str, ...] = ("auc",)) -> None:
        graph = str(MODELS / f"{name}.json")
        before = self.weft_json("eval", graph, "--data", test)
        self.weft("train", graph, "--data", train, "--epochs", str(epochs), "--out", "model")
        after = self.weft_json("eval", "model", "--data", test)
        for metric in metrics:
            self.assertGreater(after[metric], LEARNT, metric)
            self.assertGreater(after[metric], before[metric] + LEAST_GAIN, metric)
        self.assert_export_scores_the_same(test, after["rows"])

    def assert_export_scores_the_same(self, test: str, rows: int) -> None:
        scores = self.weft("predict", "model", "--data", test).stdout
        self.assertEqual(len(scores.splitlines()), rows + 1)
        self.weft("export", "model", "--out", "serving")
        self.assertEqual(self.weft("predict", "serving", "--data", test).stdout, scores)

    def write_clicks(self, *, paired: bool = False) -> tuple[str, str]:
        train = self.write("train.tsv", as_criteo(click_rows(3000, 1, paired=paired)))
        return train, self.write("test.tsv", as_criteo(click_rows(500, 2, paired=paired)))

    def write_histories(self) -> None:
        sample_data.write_histories(self.folder, 320)

    def read_rows(self, name: str) -> list[dict[str, Any]]:
        return list(csv.DictReader((self.folder / name).read_text().splitlines()))

    def assert_needs_history(self) -> None:
        """Gives each test row the history of the next user, who likes another genre."""
        rows = self.read_rows("test.csv")
        histories = [row["history"] for row in rows[2:] + rows[:2]]
        lines = [f"{row['label']},{row['item']},{history}\n" for row, history in zip(rows, histories)]
        swapped = self.write("swapped.csv", "label,item,history\n" + "".join(lines))
        self.assertLess(self.weft_json("eval", "model", "--data", swapped)["auc"], CHANCE)

    def test_every_sample_is_tested(self) -> None:
        self.assertCountEqual([path.stem for path in MODELS.glob("*.json")], CLICK_MODELS + OTHER_MODELS)

    def test_formats(self) -> None:
        graphs = {path.stem: path for path in (ROOT / "samples" / "formats").glob("*.json")}
        self.assertCountEqual(graphs, FORMATS)
        for name, line in FORMATS.items():
            with self.subTest(name):
                lines = [line.format(k=k, y=k % 2, income=("<=50K", ">50K")[k % 2]) + "\n" for k in range(40)]
                data = self.write("rows.txt", "".join(lines))
                if "train" in json.loads(graphs[name].read_bytes())["collections"]:
                    self.weft("train", str(graphs[name]), "--data", data, "--out", "model")
                    self.assertGreater(self.weft_json("eval", "model", "--data", data)["auc"], LEARNT)
                    self.assert_export_scores_the_same(data, len(lines))
                else:
                    self.weft("export", str(graphs[name]), "--out", "serving")
                    scores = self.weft("predict", str(graphs[name]), "--data", data).stdout
                    self.assertEqual(self.weft("predict", "serving", "--data", data).stdout, scores)

    def test_click_models(self) -> None:
        train, test = self.write_clicks()
        for name in CLICK_MODELS:
            with self.subTest(name):
                self.learn(name, train, test, epochs=3)

    def test_fm_learns_a_pair_that_logistic_regression_cannot(self) -> None:
        train, test = self.write_clicks(paired=True)
        self.learn("fm", train, test, epochs=20)
        linear = str(MODELS / "lr-ftrl.json")
        report = self.weft_json("train", linear, "--data", train, "--valid", test, "--epochs", "3", "--no-save")
        self.assertLess(report["valid"]["auc"], CHANCE)

    def test_multislot(self) -> None:
        train = self.write("train.txt", as_multislot(click_rows(3000, 1)))
        self.learn("multislot", train, self.write("test.txt", as_multislot(click_rows(500, 2))), epochs=3)

    def test_mmoe_learns_both_tasks(self) -> None:
        train, test = self.write("train.csv", census(3000, 1)), self.write("test.csv", census(500, 2))
        self.learn("mmoe", train, test, epochs=3, metrics=("rich:auc", "single:auc"))

    def test_din(self) -> None:
        self.write_histories()
        self.learn("din", "train.csv", "test.csv", epochs=3)
        self.assert_needs_history()

    def test_din_fits_on_a_screen(self) -> None:
        lines = (MODELS / "din.json").read_text().splitlines()
        self.assertLessEqual(len(lines), 40)
        self.assertLessEqual(max(map(len, lines)), 120)

    def test_two_tower(self) -> None:
        self.write_histories()
        self.learn("two-tower", "positives.csv", "test.csv", epochs=3)
        self.assert_needs_history()

    def test_matrix_factorization(self) -> None:
        self.write_histories()
        self.learn("matrix-factorization", "train.csv", "test.csv", epochs=5)

    def test_histories_hold_out_each_users_last_item(self) -> None:
        self.write_histories()
        train, test = self.read_rows("train.csv"), self.read_rows("test.csv")
        pairs = [(user, item) for user, item in map(str.split, choices(320, 1).splitlines())]
        last = dict(pairs)
        self.assertEqual({row["user"]: row["item"] for row in test if row["label"] == "1"}, last)
        for row in train:
            self.assertNotIn(last[row["user"]], [row["item"], *row["history"].split()])
        negatives = {(row["user"], row["item"]) for row in train + test if row["label"] == "0"}
        self.assertFalse(negatives & set(pairs))
        self.assertEqual(self.read_rows("positives.csv"), [row for row in train if row["label"] == "1"])
