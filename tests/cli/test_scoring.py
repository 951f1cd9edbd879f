"""Each sample model gives the same scores from `weft predict`, from records, from fields and from shared fields."""

from __future__ import annotations

import json
import random
from typing import Any, NamedTuple

from harness import ROOT, CommandTest

MODELS = ROOT / "samples" / "models"
ROWS = 40

Row = dict[str, str]


class Layout(NamedTuple):
    rows: list[Row]
    user: list[str]


def make_layout(model: str) -> Layout:
    rng = random.Random(1)

    def label() -> str:
        return str(rng.randrange(2))

    def words(fields: list[str], *choices: str) -> Row:
        return {field: rng.choice(choices) for field in fields}

    def criteo() -> Row:
        counts = words([f"I{i}" for i in range(1, 14)], "", "0", "3", "-1", "2.5")
        return {"label": label(), **counts, **words([f"C{i}" for i in range(1, 27)], "", "a", "b", "c")}

    def slots() -> Row:
        counts = " ".join(rng.choices("0123", k=13))
        return {"label": label(), "counts": counts, **words([f"C{i}" for i in range(1, 27)], "", "1", "2 3")}

    def census() -> Row:
        names = json.loads((MODELS / "mmoe.json").read_text())["nodes"][0]["fields"]
        labels = {"marital": rng.choice(["Divorced", "Never-married"]), "income": rng.choice(["<=50K", ">50K"])}
        return {**words(names, "1", "20", "35"), **labels}

    def choice(side: str) -> Row:
        return {"label": label(), **words(["item"], *"abcdef"), **words([side], "a b c", "d e", "f")}

    if model in {"din", "two-tower"}:
        return Layout([choice("history") for _ in range(ROWS)], ["history"])
    if model == "matrix-factorization":
        order = ["label", "user", "item"]
        return Layout([{key: row[key] for key in order} for row in (choice("user") for _ in range(ROWS))], ["user"])
    if model == "mmoe":
        return Layout([census() for _ in range(ROWS)], ["age", "years", "gain", "lost", "hours", "race", "sex"])
    if model == "multislot":
        return Layout([slots() for _ in range(ROWS)], ["counts", "C1", "C2", "C9"])
    return Layout([criteo() for _ in range(ROWS)], ["I2", "I3", "C1", "C2", "C9", "C26"])


def as_record(model: str, row: Row) -> str:
    if model == "multislot":
        return " ".join(f"{len(text.split())} {text}" for text in row.values())
    return ",".join(row.values())


class Scoring(CommandTest):
    def predict(self, records: list[str]) -> dict[str, list[list[float]]]:
        """A float32 is printed with the digits that tell it from every other, so equal scores have equal bits."""
        rows = self.weft_lines("predict", "model", "--json", "--data", self.write("test.txt", "\n".join(records)))
        return {name: [[row[name]] for row in rows] for name in rows[0]}

    def score(self, feeds: dict[str, Any], model: str = "model") -> Any:
        flags = [word for name, value in feeds.items() for word in ("--feed", f"{name}={json.dumps(value)}")]
        return self.weft_lines("run", model, "@predict", *flags)[0]

    def assert_empty(self, feeds: dict[str, Any]) -> None:
        self.assertEqual({len(scores) for scores in self.score(feeds).values()}, {0})

    def check_model(self, model: str) -> None:
        graph = MODELS / f"{model}.json"
        node = json.loads(graph.read_text())["nodes"][0]
        reader = node["name"]
        rows, user = make_layout(model)
        self.write("train.txt", "".join(as_record(model, row) + "\n" for row in rows))
        self.weft("train", str(graph), "--data", "train.txt", "--epochs", "2", "--out", "model")

        rows = [{**row, **{field: rows[0][field] for field in user}} for row in rows]
        records = [as_record(model, row) for row in rows]
        want = self.predict(records)
        for scores in want.values():
            self.assertEqual(len(scores), ROWS)
            self.assertGreater(len({row[0] for row in scores}), 3)
        self.assertEqual(self.score({f"{reader}:$records": records}), want)

        names = self.weft_json("inspect", "model")["feeds"]
        fields = {name: [row[name[len(reader) + 1 : -1]] for row in rows] for name in names}
        shared = {f"shared {reader}[{field}]": [rows[0][field]] for field in user}
        others = {name: texts for name, texts in fields.items() if f"shared {name}" not in shared}
        self.assertEqual(self.score(fields), want)
        self.assertEqual(self.score({**shared, **others}), want)
        self.weft("export", "model", "--out", "export")
        self.assertEqual(self.score({**shared, **others}, "export"), want)
        self.assertEqual(self.weft_json("inspect", "export")["feeds"], names)

        self.assert_empty({f"{reader}:$records": []})
        self.assert_empty({name: [] for name in fields})
        self.assert_empty({**shared, **{name: [] for name in others}})
        self.assert_empty({f"{reader}:{column['name']}": [] for column in node["columns"]})

    def test_every_sample_model(self) -> None:
        for path in sorted(MODELS.glob("*.json")):
            with self.subTest(path.stem):
                self.check_model(path.stem)

    def test_inspect_lists_the_feeds(self) -> None:
        text = self.weft("inspect", str(MODELS / "din.json")).stdout
        listed = ["log[item]     string [-1], optional", "log[history]  string [-1], optional"]
        self.assertEqual(text.split("to predict, feed:\n")[1].splitlines(), listed)
        feeds = self.weft_json("inspect", str(MODELS / "mmoe.json"))["feeds"]
        self.assertEqual(feeds["census[age]"], {"kind": "dense", "dtype": "string", "shape": [-1], "optional": False})
        self.assertNotIn("census[income]", feeds)
