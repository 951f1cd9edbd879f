"""Each sample graph learns a signal that is planted in generated data, and its export scores the same."""

from __future__ import annotations

import csv
import functools
import json
import random
import subprocess
import sys
from typing import Any

from harness import ROOT, CommandTest

MODELS = ROOT / "samples" / "models"
CLICK_MODELS = ["lr-ftrl", "fm", "wide-deep", "deepfm", "dlrm", "dcn-v2"]
OTHER_MODELS = ["multislot", "mmoe", "din", "two-tower", "matrix-factorization"]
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

Click = tuple[int, list[int], list[int]]


@functools.cache
def click_rows(rows: int, seed: int, *, paired: bool = False) -> list[Click]:
    """Labels, counts and tokens. Clicks follow three tokens and a count or, if paired, whether two tokens agree."""
    rng = random.Random(seed)
    made = []
    for _ in range(rows):
        counts, tokens = rng.choices(range(4), k=13), rng.choices(range(4), k=26)
        a, b, c = (tokens[field] % 2 * 2 - 1 for field in (0, 7, 25))
        signal = 2 * a * b if paired else a + b + c + (counts[2] - 1.5) / 2
        made.append((int(rng.gauss(signal, 1) > 0), counts, tokens))
    return made


def as_criteo(rows: list[Click]) -> str:
    return "".join("\t".join(map(str, [label, *counts, *tokens])) + "\n" for label, counts, tokens in rows)


def as_multislot(rows: list[Click]) -> str:
    lines = []
    for label, counts, tokens in rows:
        slots = (f"1 {100 * slot + token}" for slot, token in enumerate(tokens))
        lines.append(" ".join(map(str, [1, label, len(counts), *counts, *slots])) + "\n")
    return "".join(lines)


def census(rows: int, seed: int) -> str:
    """Adult's layout. Income follows the occupation and the hours, and marriage the workclass and the age."""
    rng = random.Random(seed)
    lines = []
    for _ in range(rows):
        age, hours, work, job = rng.randrange(20, 61), rng.randrange(20, 61), rng.randrange(4), rng.randrange(4)
        income = ">50K" if rng.gauss(job - 1.5 + (hours - 40) / 20, 0.5) > 0 else "<=50K"
        marital = "Never-married" if rng.gauss(work - 1.5 + (40 - age) / 20, 0.5) > 0 else "Divorced"
        lines.append(f"{age}, w{work}, 1, e, 9, {marital}, o{job}, r, r, s, 0, 0, {hours}, c, {income}\n")
    return "".join(lines)


def choices(users: int, seed: int) -> str:
    """Each user keeps to one of eight genres. All items are equally popular, so an item alone says nothing."""
    rng = random.Random(seed)
    return "".join(f"u{user} g{user % 8}i{item}\n" for user in range(users) for item in rng.sample(range(12), 8))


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
        command = [sys.executable, str(ROOT / "samples" / "make_histories"), self.write("choices", choices(320, 1))]
        subprocess.run([*command, "."], cwd=self.folder, check=True)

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
