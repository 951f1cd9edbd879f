"""Help, and wrong usage."""

import re

from harness import ROOT, CommandTest

VERBS = ["init", "train", "eval", "predict", "export", "peek", "inspect", "run", "check", "draw", "profile", "ops"]

MISUSES = [
    ("", "a verb is needed"),
    ("trian", 'did you mean "train"?'),
    ("evaluate", 'did you mean "eval"?'),
    ("--verison", 'did you mean "--version"?'),
    ("juggle", "`weft --help` lists them"),
    ("--threads 2 train g.json", "the verb comes first"),
    ("help juggle", '"juggle" is not a verb'),
    ("train", "needs a GRAPH"),
    ("train --data a.csv g.json --no-save", "put it first"),
    ("train g.json", "--out MODEL, or --no-save"),
    ("train g.json --out m --no-save", "contradict"),
    ("train g.json h.json --no-save", 'did not expect "h.json"'),
    ("predict m new.csv", "data files go after --data"),
    ("predict m --out scores.csv", "it writes to standard output"),
    ("train g.json --data=a.csv b.csv --no-save", 'did not expect "b.csv"'),
    ("train g.json --epoch 2", 'did you mean "--epochs"?'),
    ("train g.json -out=m", 'did you mean "--out"?'),
    ("train g.json --data --no-save", "--data needs a value"),
    ("train g.json --out", "--out needs a value"),
    ("train g.json --out=", "--out needs a value"),
    ("train g.json --no-save=yes", "takes no value"),
    ("train g.json --epochs 0", 'from 1 up, not "0"'),
    ("train g.json --epochs -1", 'not "-1"'),
    ("train g.json --steps=1.5", 'not "1.5"'),
    ("train g.json --threads 100000", "from 1 to 1024"),
    ("train g.json --seed 18446744073709551616", "to 18446744073709551615"),
    ("train g.json --no-save --resume", "--resume needs --out"),
    ("train g.json --no-save --checkpoint-every 5", "--checkpoint-every needs --out"),
    ("--plugin a.so", "a verb is needed"),
    ("--plugin", "a verb is needed"),
    ("init", "needs a data FILE"),
    ("eval m --set units", "NODE.ATTRIBUTE=JSON"),
    ("predict m --epochs 2", 'predict has no flag "--epochs"'),
    ("export m", "needs --out"),
    ("export m --out e --precision bf16", "fp32, fp16 or int8"),
    ("run g.json", "needs FETCHES"),
    ("run g.json y --feed =1", "NAME=VALUE"),
    ("ops --json --markdown", "contradict"),
    ("ops --schema --markdown", "contradict"),
    ("ops dense --schema", "takes no NAME"),
]


class Usage(CommandTest):
    def test_version(self) -> None:
        self.assertRegex(self.weft("--version").stdout, r"^weft \d+\.\d+\.\d+\n$")

    def test_general_help_lists_the_verbs(self) -> None:
        self.assertEqual(re.findall(r"(?m)^  (\w+)  ", self.weft("--help").stdout), VERBS)

    def test_each_verb_has_help_and_documented_flags(self) -> None:
        page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
        for verb in VERBS:
            with self.subTest(verb):
                text = self.weft(verb, "--help").stdout
                self.assertRegex(text, rf"(?s)^usage: weft {verb} .*--threads N.*examples:\n  weft {verb}")
                self.assertLessEqual(max(map(len, text.splitlines())), 80)
                self.assertEqual([flag for flag in re.findall(r"(?m)^  (--\S+)", text) if f"`{flag}" not in page], [])

    def test_the_man_page_holds_all_of_the_help(self) -> None:
        page = self.weft("--man").stdout
        for escape, text in {"fB": "", "fR": "", "-": "-", "(aq": "'", "(dq": '"', "&": "", "e": "\\"}.items():
            page = page.replace("\\" + escape, text)
        page = " ".join(page.split())
        for verb in VERBS:
            for line in self.weft(verb, "--help").stdout.replace("usage: ", "").replace("`", "").splitlines():
                if line not in ("flags:", "examples:"):
                    self.assertIn(" ".join(line.split()), page)

    def test_other_ways_to_ask_for_help(self) -> None:
        text = self.weft("run", "--help").stdout
        self.assertEqual(self.weft("help", "run").stdout, text)
        self.assertEqual(self.weft("run", "g.json", "-h").stdout, text)

    def test_wrong_usage_has_status_2(self) -> None:
        for line, message in MISUSES:
            with self.subTest(line):
                self.assert_fails(line.split(), message, status=2)

    def test_wrong_usage_ends_with_two_lines_of_help(self) -> None:
        self.assertEqual(
            self.weft("draw", status=2).stderr.splitlines()[1:],
            ["usage: weft draw GRAPH_OR_MODEL [FLAGS]", "`weft draw --help` says more."],
        )

    def test_a_data_file_in_place_of_a_graph_is_called_that(self) -> None:
        for text in ("clicked,ad\n1,a\n", "1 3:0.5\n", '"clicked","ad"\n'):
            self.assert_fails(["peek", self.write("log.csv", text)], "log.csv:1: this is not a graph file")

    def test_plugins_load_before_or_after_any_verb(self) -> None:
        for verb in VERBS:
            operands = {"ops": [], "run": ["g.json", "y"]}.get(verb, ["g.json"])
            for flag in (["--plugin", "./absent.so"], ["--plugin=./absent.so"]):
                self.assert_fails([*flag, verb, *operands], "absent.so")
            self.assert_fails([verb, *operands, "--plugin", "./absent.so"], "absent.so")

    def test_two_dashes_end_the_flags(self) -> None:
        self.assert_fails(["check", "--", "--help"], "--help", "No such file")

    def test_control_characters_do_not_reach_the_terminal(self) -> None:
        self.assertNotIn("\x1b", self.weft("\x1b[2J", status=2).stderr)
