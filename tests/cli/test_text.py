"""Text from users' files stays text wherever it is written, and no locale changes it."""

from __future__ import annotations

import csv
import io
import json
import os
import pty
import re
import shutil
import subprocess
import tty
from pathlib import Path
from unittest import mock

from harness import BUILD, DEEPFM, HANG_SECONDS, CommandTest, clicks, node

# Escape sequences in 7 and 8 bits, a bell, a reversal of the text's direction, and markup.
ACTIVE = '\x1b[2J\x9b2J\x07\u202e</script><img>"\\'
# With a byte that is not UTF-8, for names of files, arguments and a bad row.
BROKEN = ACTIVE + "\udcff"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


class Cells(CommandTest):
    def command(self, cells: list[str], name: str = "log") -> list[str]:
        self.write("rows.jsonl", "".join(json.dumps({"key": cell}) + "\n" for cell in cells))
        columns = [{"name": "key", "type": "string"}]
        graph = self.write_graph(node(name, "read", format="jsonl", columns=columns), predict=[f"{name}:key"])
        return ["predict", graph, "--data", "rows.jsonl"]

    def predict(self, cells: list[str], name: str = "log") -> list[str]:
        return [cell for (cell,) in csv.reader(io.StringIO(self.weft(*self.command(cells, name)).stdout, newline=""))]

    def test_a_formula_gets_an_apostrophe_in_csv_but_not_in_json(self) -> None:
        formulas = [
            "=1+1",
            "@SUM(A1)",
            "+A1",
            "-A1",
            "-2+3",
            "-1e5*A1",
            "-E1",
            " =1",
            "\t=1",
            "\r=1",
            "'=1",
            '=A("b,c")',
        ]
        self.assertEqual(self.predict(formulas)[1:], ["'" + cell for cell in formulas])
        self.assertEqual([row["log:key"] for row in self.weft_lines(*self.command(formulas), "--json")], formulas)

    def test_numbers_and_other_text_stay_as_they_are(self) -> None:
        cells = ["-5", "+3.25", "-1.5e-3", "-.5", "-1,5", "-", "a=b", "'tis", "x@y", 'a"b', "a\nb", ACTIVE]
        self.assertEqual(self.predict(cells)[1:], cells)

    def test_no_other_separator_starts_a_cell(self) -> None:
        self.assertEqual(self.weft(*self.command(["a;=1", "a\t=1"])).stdout, 'log:key\n"a;=1"\n"a\t=1"\n')

    def test_a_name_is_no_formula_either(self) -> None:
        self.assertEqual(self.predict(["a"], name="-A1"), ["'-A1:key", "a"])

    def test_a_terminal_gets_no_controls(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        tty.setraw(terminal)
        self.weft(*self.command(["é\x1b[2J\x9b"]), stdout=terminal)
        self.assertEqual(os.read(screen, 100).decode(), "log:key\né?[2J??\n")


class Everywhere(CommandTest):
    """The harness also fails on any output that is not UTF-8."""

    def setUp(self) -> None:
        super().setUp()
        name = BROKEN.replace("/", "")
        self.graph, self.data, self.model = name + ".json", name + ".csv", name
        with (self.folder / self.data).open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            rows = [[str(i % 2), ACTIVE + str(i % 3)] for i in range(20)]
            csv.writer(file).writerows([["y", ACTIVE], *rows, [BROKEN, "a"]])
        columns = [{"name": "y", "type": "float32"}, {"name": "ids", "type": "token", "from": ACTIVE}]
        columns.append({"name": "text", "type": "string", "from": ACTIVE})
        graph = self.write_graph(
            node("log", "read", columns=columns, encoding="utf-8", comment=ACTIVE),
            node("table", "embedding_table", dim=1),
            node("score", "embedding", "table", "log:ids"),
            node("loss", "mean_squared_error", "score", "log:y"),
            node("step", "sgd", "loss", learning_rate=0.1),
            **{"train": ["step"], "metrics": ["loss"], "predict": ["score"], ACTIVE: ["log:text"]},
        )
        (self.folder / graph).rename(self.folder / self.graph)
        self.reading = ["--data", self.data, "--max-bad-rows", "1"]

    def assert_harmless(self, *args: str, status: int = 0) -> str:
        done = self.weft(*args, status=status)
        self.assertNotRegex(done.stdout + done.stderr, CONTROL, args[0])
        return done.stdout

    def test_no_verb_prints_a_control_or_broken_json(self) -> None:
        for args in (
            ["train", self.graph, *self.reading, "--out", self.model],
            ["eval", self.model, *self.reading],
            ["peek", self.model, *self.reading, "--rows", "1"],
            ["run", self.model, "log:text", *self.reading],
            ["export", self.model, "--out", self.model + "2"],
            ["inspect", self.model],
            ["inspect", self.model, "--verify"],
            ["inspect", self.model, "table", "--token", f"{ACTIVE}={ACTIVE}"],
            ["inspect", self.model, "table", "--export", self.model + ".tsv"],
            ["check", self.graph],
            ["check", self.graph, "--plan"],
            ["draw", self.graph],
            ["profile", self.graph, *self.reading],
            ["init", self.data, "--label", "y", "--pipe", "tr -d '\\377' | head -n 21"],
        ):
            self.assert_harmless(*args)
            json.loads(self.assert_harmless(*args, "--json"))

    def test_no_error_prints_a_control(self) -> None:
        self.assert_harmless("train", self.graph, "--data", self.data, "--no-save", status=1)
        self.assert_harmless("check", self.data, status=1)
        self.assert_harmless("check", self.graph, "--set", f"step.op={ACTIVE}", status=1)
        self.assert_harmless("run", self.graph, "@" + BROKEN, status=1)
        self.assert_harmless("init", self.data, status=1)

    def test_a_trace_a_page_and_a_picture_hold_it_as_text(self) -> None:
        self.weft("profile", self.graph, *self.reading, "--trace", "trace.json", "--html", "page.html")
        self.assertTrue(json.loads((self.folder / "trace.json").read_text(encoding="utf-8")))
        page = (self.folder / "page.html").read_text(encoding="utf-8")
        self.assertIn("&lt;img&gt;", page)
        self.assertNotIn("<img", page)
        self.assertNotRegex(page, CONTROL)
        picture = subprocess.check_output(["dot", "-Tsvg"], input=self.weft("draw", self.graph).stdout, text=True)
        self.assertIn("&lt;img&gt;&quot;\\?.json</text>", picture)


class Locale(CommandTest):
    """Turkish has a decimal comma, and an I whose lower case is not i."""

    def setUp(self) -> None:
        super().setUp()
        if not shutil.which("localedef") or not Path("/usr/share/i18n/locales/tr_TR").exists():
            self.skipTest("the sources of locales are not installed")
        subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", self.folder / "comma"], check=True)

    def in_locale(self, name: str) -> mock._patch_dict:
        return mock.patch.dict(os.environ, LC_ALL=name, LOCPATH=str(self.folder))

    def use_library(self, name: str, profile: str) -> tuple[str, str, dict[str, bytes]]:
        work = self.folder / f"in-{name}"
        work.mkdir()
        command: list[str | Path] = [BUILD / "tests/compat/in_locale", "../[a-z]*.csv", profile]
        with self.in_locale(name):
            number, rest = subprocess.check_output(command, cwd=work, text=True, timeout=HANG_SECONDS).split("\n", 1)
        for timed in ("profile.json", "trace.json"):
            json.loads((work / timed).read_text())
            (work / timed).unlink()
        return number, rest, {path.name: content for path, content in self.snapshot(work.name).items()}

    def use_command(self, name: str) -> list[str]:
        data = [
            "--data",
            self.write("clicks.txt", clicks(200, 1)),
            "--plugin",
            str(BUILD / "tests/plugins/set_locale.so"),
        ]
        with self.in_locale(name):
            progress = self.weft("train", DEEPFM, *data, "--out", "model").stderr
            verbs = (["eval"], ["eval", "--json"], ["predict"], ["peek"])
            return [*re.findall(r"loss \S+", progress), *(self.weft(*verb, "model", *data).stdout for verb in verbs)]

    def test_a_locale_changes_nothing_in_the_library_or_the_command(self) -> None:
        rows = (f"{i % 2},{i / 7:.25f},{'MISSING' if i % 5 == 0 else i / 4},{i * i % 23},w{i % 3}\n" for i in range(60))
        self.write("rows.csv", "CLICKED,long,gaps,USER_ID,word\n" + "".join(rows))
        self.write("Other.csv", "in the range a-z, where cases are sorted together")
        profile = self.weft("profile", DEEPFM, "--data", self.write("clicks.txt", clicks(200, 1)), "--json").stdout
        plain, turkish = self.use_library("C", profile), self.use_library("comma", profile)
        self.assertEqual((plain[0], turkish[0]), ("1.5", "1,5"))
        self.assertEqual(plain[1:], turkish[1:])
        self.assertEqual(self.use_command("C"), self.use_command("comma"))
