"""`weft profile`, and the sample program that profiles from C."""

from __future__ import annotations

import json
import re
import subprocess
from typing import Any

from harness import BUILD, DEEPFM, HANG_SECONDS, ROOT, CommandTest, clicks, node

ROWS, BATCH, TOKENS = 1024, 256, 4


def keys_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def distinct_tokens(rows: list[str], header: str) -> int:
    places = [header.split(",").index(field) for field in ("user", "ad", "site", "device")]
    return len({(place, row.split(",")[place]) for row in rows for place in places})


class Profile(CommandTest):
    def profile(self, model: str, *args: str) -> Any:
        return self.weft_json("profile", model, *args, "--data", self.write("clicks.csv", clicks(ROWS, 1)))

    def mocks(self) -> str:
        return self.write_graph(node("x", "mock_sparse", shape=[8, 100]), node("w", "variable", shape=[4]))

    def test_training_is_profiled_under_the_graphs_own_names(self) -> None:
        profile = self.profile(DEEPFM)
        self.assertEqual((profile["steps"], profile["rows"]), (ROWS // BATCH, ROWS))
        graph = json.loads((ROOT / DEEPFM).read_text(encoding="utf-8"))
        self.assertEqual(
            {(each["name"], each["op"], each["calls"]) for each in profile["nodes"]},
            {(each["name"], each["op"], ROWS // BATCH) for each in graph["nodes"]},
        )
        self.assertGreater(profile["machine"]["peak_gflops"], 0)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["clicks.csv"])

    def test_an_embedding_has_its_gradients_time_when_that_is_clipped(self) -> None:
        graph = self.write_graph(
            node("ids", "mock_sparse", shape=[8, 100]),
            node("t", "embedding_table", dim=4),
            node("e", "embedding", "t", "ids"),
            node("step", "sgd", "e", learning_rate=1, clip_value=1),
            train=["step"],
        )
        nodes = {each["name"]: each for each in self.weft_json("profile", graph, "--steps", "3")["nodes"]}
        self.assertGreater(nodes["e"]["backward_seconds"], 0)

    def test_the_text_sums_up_the_tables_and_threads_that_it_has_no_room_for(self) -> None:
        names = [f"e{i}" for i in range(40)]
        graph = self.write_graph(
            node("ids", "constant", value=[1, 2, 2], dtype="id"),
            *(node(f"t{name}", "embedding_table", dim=1) for name in names),
            *(node(name, "embedding", f"t{name}", "ids") for name in names),
            node("sum", "add", *names),
            node("step", "sgd", "sum", learning_rate=1),
            train=["step"],
        )
        text = self.weft("profile", graph, "--steps", "3", "--threads", "20").stdout
        tables = text.partition("\nTables\n")[2].splitlines()[1:]
        rest = re.fullmatch(r" +\((\d+) more\) +(\d+) .*", tables[-1])
        assert rest
        self.assertEqual((len(tables) - 1 + int(rest[1]), int(rest[2])), (len(names), 2 * int(rest[1])))
        self.assertRegex(text.partition("\nWorkers")[2].partition("\n\n")[0], r"\(\d+ more\)")

    def test_tables_count_the_files_tokens_in_training_and_in_an_export(self) -> None:
        header, *rows = clicks(ROWS, 1).splitlines()
        by_batch = sum(distinct_tokens(rows[start : start + BATCH], header) for start in range(0, ROWS, BATCH))
        seen = distinct_tokens(rows, header)
        self.train(rows=ROWS)
        self.weft("export", "model", "--out", "export")
        for model, new in ((DEEPFM, seen), ("export", 0)):
            counts = [
                [table[key] for key in ("rows", "ids", "distinct", "misses", "admissions")]
                for table in self.profile(model)["tables"]
            ]
            self.assertEqual(counts, [[seen, ROWS * TOKENS, by_batch, new, new]] * 2)

    def test_the_manual_has_every_field(self) -> None:
        manual = (ROOT / "docs" / "profiling.md").read_text(encoding="utf-8")
        self.write("saved.json", json.dumps(profile := self.profile(DEEPFM)))
        comparison = self.weft_json("profile", "--compare", "saved.json", "saved.json")
        self.assertEqual({key for key in keys_in([profile, comparison]) if f"`{key}`" not in manual}, set())

    def test_steps_follow_the_warm_up(self) -> None:
        profile = self.weft_json("profile", self.mocks(), "x", "--steps", "7", "--warm-up", "3")
        self.assertEqual([(each["name"], each["calls"]) for each in profile["nodes"]], [("x", 7)])

    def test_saved_profiles_are_shown_and_compared(self) -> None:
        self.write("train.json", json.dumps(saved := self.profile(DEEPFM)))
        self.write("predict.json", json.dumps(self.profile(DEEPFM, "@predict")))
        self.assertEqual(self.weft_json("profile", "--show", "train.json"), saved)
        text = self.weft("profile", "--show", "train.json", "--html", "page.html").stdout
        self.assertRegex(text, r"(?s)4 steps.*Findings.*By node.*By op.*Critical path.*Workers.*Input.*Tables")
        page = (self.folder / "page.html").read_text(encoding="utf-8")
        self.assertEqual(json.loads(re.findall(r'type="application/json">(.*)</script>', page)[0]), saved)
        changes = self.weft_json("profile", "--compare", "train.json", "predict.json")["nodes"]
        self.assertEqual({each["name"] for each in changes if each["status"] == "went"}, {"loss", "auc", "step"})
        self.assertIn("Went: ", self.weft("profile", "--compare", "train.json", "predict.json").stdout)

    def test_mistakes_are_explained(self) -> None:
        graph = self.mocks()
        self.assert_fails(["profile", graph], "name the FETCHES", status=2)
        self.assert_fails(["profile", graph, "x"], "give --steps")
        self.assert_fails(["profile", graph, "x", "--steps", "1", "--html", graph], "would overwrite", status=2)
        self.assert_fails(["profile", "--show", graph], "graph.json: ", "not a profile")
        self.assert_fails(["profile", "--show", "absent.json"], "cannot read absent.json")
        self.assert_fails(["profile", "--compare", graph], "needs two profiles", status=2)
        data = self.write("few.csv", clicks(10, 1))
        self.assert_fails(["profile", DEEPFM, "--data", data, "--warm-up", "5"], "after the warm-up")

    def test_a_page_or_a_trace_spoils_no_data_and_no_model(self) -> None:
        (self.folder / "logs" / "day").mkdir(parents=True)
        data = self.write("logs/day/a.csv", clicks(10, 1))
        self.train(rows=40)
        before = self.snapshot("logs/day"), self.snapshot("model")
        for flag in ("--html", "--trace"):
            for files in ("logs", "logs/*", "logs/*/*.csv"):
                self.assert_fails(["profile", DEEPFM, "--data", files, flag, data], "is an input", status=2)
            self.assert_fails(["profile", "model", flag, "model/manifest.json"], "a model's folder", status=2)
            self.assert_fails(["profile", "model", flag, "-"], "needs a file's name", status=2)
        self.assertEqual((self.snapshot("logs/day"), self.snapshot("model")), before)
        self.weft("profile", DEEPFM, "--data", "logs", "--html", self.write("logs/_page.html", "old"))

    def test_a_page_that_cannot_be_written_does_not_lose_the_profile(self) -> None:
        done = self.weft("profile", self.mocks(), "x", "--steps", "2", "--html", "absent/page.html", status=1)
        self.assertIn("cannot write to absent/page.html", done.stderr)
        self.assertIn("Findings", done.stdout)

    def test_the_sample_program_profiles_mocks_a_reader_and_training(self) -> None:
        command = [str(BUILD / "samples" / "profile"), "page.html"]
        text = subprocess.check_output(command, cwd=self.folder, text=True, timeout=HANG_SECONDS)
        self.assertRegex(text, r"(?s)100 steps.*Findings.*Input.*\n  labels .*Tables.*\n  table ")
        page = (self.folder / "page.html").read_text(encoding="utf-8")
        profile = json.loads(re.findall(r'type="application/json">(.*)</script>', page)[0])
        ran = {each["op"] for each in profile["ops"] if each["calls"] == 100}
        self.assertLessEqual({"mock_sparse", "callback", "embedding", "sigmoid_cross_entropy", "adagrad"}, ran)
        self.assertGreater(profile["input"]["sources"][0]["read_seconds"], 90 * 0.002)
