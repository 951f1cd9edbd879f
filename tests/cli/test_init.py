"""`weft init`."""

from __future__ import annotations

import gzip
import json
import math
import random
from collections.abc import Callable
from typing import Any

from harness import CommandTest

MODELS = ["lr", "fm", "deepfm", "wide-deep", "mlp"]
HEADER = ["id", "age", "city", "bought"]
CITIES = {"Oslo": -2, "Lima": 2, "New York": 0, "Accra": 1, "Pune": -1}


def shoppers(count: int, seed: int, answers: tuple[str, str] = ("0", "1")) -> list[list[str]]:
    """Either the age or the city alone gives an AUC near 0.75, and the two together 0.9."""
    draw = random.Random(seed)
    rows = []
    for number in range(count):
        age, city = draw.randrange(18, 80), draw.choice(list(CITIES))
        chance = 1 / (1 + math.exp(-(age - 55) / 10 - CITIES[city]))
        rows.append([str(number), str(age), city, answers[draw.random() < chance]])
    return rows


def table(rows: list[list[str]], delimiter: str = ",") -> str:
    return "".join(delimiter.join(row) + "\n" for row in rows)


class InitTest(CommandTest):
    def init(self, *args: str, stdin: str = "") -> dict[str, Any]:
        """Writes graph.json, and returns its columns by name."""
        text = self.weft("init", *args, stdin=stdin).stdout
        self.write("graph.json", text)
        return {column["name"]: column for column in json.loads(text)["nodes"][0]["columns"]}

    def held_out(self, text: str) -> Any:
        self.weft("train", "graph.json", "--out", "model")
        return self.weft_json("eval", "model", "--data", self.write("held-out", text))

    def assert_learns(self, text: str) -> None:
        self.assertGreater(self.held_out(text)["auc"], 0.84)


class Learning(InitTest):
    def test_every_model_learns_from_numbers_and_tokens(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(1500, 1)]))
        for model in MODELS:
            with self.subTest(model):
                self.init("a.csv", "--label", "bought", "--model", model)
                self.assert_learns(table([HEADER, *shoppers(1000, 2)]))

    def test_every_model_learns_from_either_alone(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(600, 1)]))
        for model in MODELS:
            for skipped in ("age", "city"):
                with self.subTest(model=model, skipped=skipped):
                    self.init("a.csv", "--label", "bought", "--model", model, "--skip", skipped)
                    self.assertTrue(0.68 < self.held_out(table(shoppers(1000, 2)))["auc"] < 0.84)

    def test_no_header(self) -> None:
        columns = self.init(self.write("a.tsv", table(shoppers(1000, 1), "\t")), "--label", "4")
        self.assertEqual(columns["row_ids"]["from"], ["column1"])
        self.assert_learns(table(shoppers(1000, 2), "\t"))
        unlabelled = table([row[:3] for row in shoppers(7, 2)], "\t")
        self.assertEqual(len(self.weft("predict", "model", "--data", "-", stdin=unlabelled).stdout.split()), 8)

    def test_text_labels_with_a_title_and_full_stops_in_the_test_file(self) -> None:
        self.init(self.write("a.data", table(shoppers(1000, 1, ("<=9", ">9")), ", ")), "--label", "4")
        self.assert_learns("|a remark\n" + table(shoppers(1000, 2, ("<=9.", ">9.")), ", "))

    def test_a_file_sorted_by_its_label(self) -> None:
        rows = sorted(shoppers(1500, 1), key=lambda row: row[3])
        self.init(self.write("a.csv", table([HEADER, *rows])), "--label", "bought")
        self.assert_learns(table(shoppers(1000, 2)))

    def test_regression(self) -> None:
        def houses(seed: int) -> str:
            rows = shoppers(1000, seed)
            return table([[age, city, str(9e5 + 5e3 * int(age) + 4e4 * CITIES[city])] for _, age, city, _ in rows])

        self.init(self.write("a.csv", "age,city,price\n" + houses(1)), "--label", "price")
        metrics = self.held_out(houses(2))
        self.assertLess(metrics["loss"], 0.05)
        self.assertLess(math.sqrt(metrics["mse"]), 25000)

    def test_other_formats(self) -> None:
        cities = list(CITIES)
        formats: dict[str, Callable[[str, str, str], str]] = {
            "jsonl": lambda age, city, y: json.dumps({"age": int(age), "tags": [city], "label": y == "1", "x": {}}),
            "libsvm": lambda age, city, y: f"{y} {int(age) // 5}:1 {100 + cities.index(city)}:0.9",
            "libffm": lambda age, city, y: f"{y} 0:{int(age) // 5}:1 2:{100 + cities.index(city)}:0.9",
        }
        for name, line in formats.items():
            train, test = ("".join(line(*row[1:]) + "\n" for row in shoppers(1000, n, ("-1", "1"))) for n in (1, 2))
            for model in ("lr", "deepfm"):
                with self.subTest(format=name, model=model):
                    self.init(self.write("rows", train), "--label", "label", "--model", model)
                    self.assertIn(f'"format": "{name}"', (self.folder / "graph.json").read_text(encoding="utf-8"))
                    self.assert_learns(test)


class Judging(InitTest):
    def columns(self, **fields: Callable[[int], object]) -> dict[str, Any]:
        """Drafts, and trains, on 600 rows of these fields and a label y."""
        fields.setdefault("y", lambda i: i % 2)
        rows = [[str(make(i)) for make in fields.values()] for i in range(600)]
        columns = self.init(self.write("a.csv", table([list(fields), *rows])), "--label", "y")
        self.assertEqual(self.weft_json("train", "graph.json", "--no-save")["rows"], 600)
        return columns

    def test_kinds_of_field(self) -> None:
        draw = random.Random(1)
        columns = self.columns(
            row=lambda i: 5000 + i,
            uuid=lambda _: f"{draw.getrandbits(64):016x}",
            big=lambda _: draw.getrandbits(63) + 2**63,
            visits=lambda _: int(draw.expovariate(0.05)),
            income=lambda _: draw.randrange(10**5, 10**8),
            salary=lambda _: 1000 * draw.randrange(20, 70),
            ratio=lambda _: draw.random(),
            hex=lambda i: ["12345678", "1234e5", "00000007", "a1b2c3d4"][i % 4],
            area=lambda i: f"{i % 300:05}",
            userID=lambda _: draw.randrange(400),
            place=lambda _: draw.randrange(30) ** 3 + 10001,
            level=lambda i: i % 3,
            tags=lambda i: f"t{i % 7}|t{i % 5}",
            version=lambda _: 3,
            blank=lambda _: "",
        )
        self.assertEqual(
            {name: column["from"] for name, column in columns.items()},
            {
                "label": "y",
                "numbers": ["visits", "income", "salary", "ratio"],
                "tokens": ["hex"],
                "codes": ["area", "userID", "place", "level"],
                "bar_lists": ["tags"],
                "row_ids": ["row", "uuid", "big"],
                "constants": ["version", "blank"],
            },
        )

    def test_missing_numbers(self) -> None:
        spellings = ["?", "NA", "unknown", ""]
        numbers = self.columns(x=lambda i: spellings[i % 4] if i < 20 else i / 7)["numbers"]
        self.assertEqual((numbers["missing"], numbers["default"]), (spellings[:3], 0))

    def test_thousands_separators(self) -> None:
        self.assertEqual(self.columns(x=lambda i: f'"{i * i:,}"')["numbers"]["from"], ["x"])
        self.assertEqual(self.weft_lines("peek", "graph.json", "--rows=41", "--json")[40]["data:numbers"], [1600])

    def test_two_valued_labels(self) -> None:
        for spellings, expected in [
            (["0", "1.0"], None),
            (["-1", "+1"], {"-1": 0}),
            (["2", "1"], {"1": 0, "2": 1}),
            (["Yes", "yes", "No"], {"Yes": 1, "yes": 1, "No": 0}),
            (["+", "+", "-"], {"+": 1, "-": 0}),
            (["stayed", "stayed", "left"], {"stayed": 0, "left": 1}),
        ]:
            with self.subTest(spellings):
                labels = spellings * 300
                self.assertEqual(self.columns(x=math.sin, y=labels.__getitem__)["label"].get("map"), expected)

    def test_ranges_are_folded(self) -> None:
        names = ["I1", "I2", "I3", "I5", "I6", "c08", "c09", "c10"]
        numbers = self.columns(**dict.fromkeys(names, math.sin))["numbers"]
        self.assertEqual(numbers["from"], ["I1..I3", "I5", "I6", "c08..c10"])

    def test_awkward_names(self) -> None:
        header = ',"Price, in ""€""",twin,twin,a..b,column1,Did buy?\n'
        rows = table([[*[str(math.sin(i + n)) for n in range(6)], str(i % 2)] for i in range(40)])
        columns = self.init(self.write("a.csv", header + rows), "--label", "did BUY?")
        self.assertEqual(columns["numbers"]["from"], ['Price, in "€"', "column1"])
        self.assertEqual(self.weft_json("train", "graph.json", "--no-save")["rows"], 40)

    def test_a_header_of_numbers(self) -> None:
        rows = table([[str(math.sin(i)), str(i % 3), str(i % 2)] for i in range(40)])
        self.assertEqual(self.init(self.write("a.csv", "0,1,2\n" + rows), "--label", "2")["numbers"]["from"], ["0"])
        self.assertEqual(self.weft_json("train", "graph.json", "--no-save")["rows"], 40)


class Files(InitTest):
    def test_files_as_they_are_saved(self) -> None:
        rows = [HEADER, *([n, f"{age}.5", city, y] for n, age, city, y in shoppers(200, 1))]
        text = table(rows)
        expected = self.init(self.write("a.csv", text), "--label", "bought")
        metrics = self.held_out(text)
        for name, data in {
            "gzip": gzip.compress(text.encode()),
            "utf-16": table(rows, "\t").replace("\n", "\r\n").encode("utf-16"),
            "titled": b"\xef\xbb\xbfShoppers\n\n" + text.encode(),
            "decimal commas": table(rows, ";").replace(".", ",").encode(),
        }.items():
            with self.subTest(name):
                (self.folder / "a.csv").write_bytes(data)
                self.assertEqual(self.init("a.csv", "--label", "bought"), expected)
                self.weft("train", "graph.json", "--out", "model")
                self.assertEqual(self.weft_json("eval", "model", "--data", "a.csv"), metrics)

    def test_standard_input_folders_and_commands(self) -> None:
        text = table([HEADER, *shoppers(100, 1)])
        expected = self.init("-", "--label", "bought", stdin=text)
        self.assertEqual(self.weft_json("train", "graph.json", "--data", "-", "--no-save", stdin=text)["rows"], 100)
        self.assertEqual(self.init(self.write("a", text.replace(",", "@")), "--label=4", "--pipe", "tr @ ,"), expected)
        (self.folder / "days").mkdir()
        self.write("days/1.csv", text)
        self.write("days/2.csv", text)
        self.assertEqual(self.init("days", "--label", "bought"), expected)
        self.assertEqual(self.weft_json("train", "graph.json", "--no-save")["rows"], 200)

    def test_the_sample_is_bounded(self) -> None:
        endless = "echo x,y; yes 'a,0\nb,1'"
        self.assertIn("from the first", self.weft("init", self.write("a", ""), "--label=y", "--pipe", endless).stdout)

    def test_it_warns_of_rows_that_would_stop_training(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(50, 1), ["1", "2"], ["50", "30", "Oslo", ""]]))
        notices = self.weft("init", "a.csv", "--label", "bought").stderr
        self.assertRegex(notices, r"(?s)a.csv:52: 1 of 52 rows.*missing in 1 of 52 rows.*--max-bad-rows")

    def test_a_code_is_one_token_with_or_without_its_point(self) -> None:
        self.init(self.write("a.csv", "y,user_id\n1,3.0\n0,4.0\n1,3.0\n"), "--label=y")
        for rest in ("", ",\u00f8"):
            codes = ["3", "3.0", "-3", "-3.0", "3.5", "03", "v3", "v3.0"]
            data = self.write("b.csv", f"y,user_id{rest}\n" + "".join(f"1,{code}{rest}\n" for code in codes))
            rows = self.weft_lines("peek", "graph.json", "--data", data, "--rows=8", "--json")
            tokens = [row["data:codes"] for row in rows]
            self.assertEqual([tokens.index(token) for token in tokens], [0, 0, 2, 2, 4, 5, 6, 7])

    def test_decimal_commas_beside_thousands(self) -> None:
        self.init(self.write("a.csv", "y;price;n\nyes;1,5;1.234\nno;2,25;2.000\n"), "--label=y")
        self.assertEqual(self.weft_lines("peek", "graph.json", "--json")[0]["data:numbers"], [1.5, 1234])

    def test_a_draft_in_another_folder_says_why_its_file_is_lost(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(50, 1)]))
        (self.folder / "sub").mkdir()
        graph = self.write("sub/g.json", self.weft("init", "a.csv", "--label=bought").stdout)
        self.assert_fails(["train", graph, "--no-save"], "sub/a.csv", "graph's folder", "--data")

    def test_mistakes_list_the_columns(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(50, 1)]))
        listed = '1 "id", 2 "age", 3 "city", 4 "bought"'
        self.assert_fails(["init", "a.csv"], "--label", listed, status=2)
        self.assert_fails(["init", "a.csv", "--label", "bougth"], listed, 'did you mean "bought"?', status=2)
        self.assert_fails(["init", "a.csv", "--label", "5"], listed, status=2)
        self.assert_fails(["init", "a.csv", "--label", "4", "--skip", "town"], '"town"', listed, status=2)
        self.assert_fails(
            ["init", self.write("b", table(shoppers(50, 1))), "--label=y"], "hold 1", "position", status=2
        )

    def test_what_cannot_be_drafted(self) -> None:
        self.write("a.csv", table([HEADER, *shoppers(50, 1)]))
        self.assert_fails(["init", "a.csv", "--label=4", "--model=svm"], "wide-deep", status=2)
        self.assert_fails(["init", "a.csv", "--label=4", "--skip=bought"], "is the label", status=2)
        self.assert_fails(["init", "a.csv", "--label=city"], "more than two values", '"Oslo"')
        self.assert_fails(["init", "a.csv", "--label=4", "--skip", "age", "city"], "no column to learn from")
        self.assert_fails(["init", self.write("b", "x,y\n1,0\n2,0\n"), "--label=y"], "only one value")
        self.assert_fails(["init", "absent.csv", "--label=y"], "absent.csv", "No such file")
        for text in ("", "\n\n", "x,y\n"):
            self.assert_fails(["init", self.write("b", text), "--label=y"], "b has no rows")
