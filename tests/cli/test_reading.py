"""The flags that say how data is read: folders and globs, `--pipe` and `--max-bad-rows`."""

import json

from harness import DEEPFM, CommandTest, clicks

BAD_ROW = "1,1,cheap,u0,ad0,site0,phone\n"


class Paths(CommandTest):
    def test_folders_and_globs(self) -> None:
        (self.folder / "days").mkdir()
        for name, rows in {"1.csv": 100, "2.csv": 20, "3.txt": 3}.items():
            self.write(f"days/{name}", clicks(rows, 1))
        summary = self.weft_json("train", DEEPFM, "--data", "days", "--valid", "days/*.csv", "--no-save")
        self.assertEqual((summary["rows"], summary["valid"]["rows"]), (123, 120))

    def test_validation_files_are_found_before_training(self) -> None:
        (self.folder / "empty").mkdir()
        for valid in ("empty", "none-*.csv"):
            self.assert_fails(
                ["train", DEEPFM, "--data", self.write("a", "1,2\n"), "--no-save", "--valid", valid], valid
            )


class Pipe(CommandTest):
    def test_every_file_goes_through_the_command(self) -> None:
        coded = self.write("coded", clicks(300, 1).replace(",", "@"))
        piped = self.weft_json("train", DEEPFM, "--data", coded, "--valid", coded, "--pipe", "tr @ ,", "--out", "piped")
        self.train(rows=300)
        self.assertEqual(piped["valid"], self.weft_json("eval", "model", "--data", "train.csv"))

    def test_a_failing_command_fails_the_run(self) -> None:
        data = self.write("a.csv", clicks(300, 1))
        self.assert_fails(["train", DEEPFM, "--data", data, "--pipe", "cat; exit 3", "--out", "model"], "a.csv", "3")
        self.assertFalse((self.folder / "model").exists())

    def test_a_name_is_not_shell_text(self) -> None:
        data = self.write("a'; touch one; '$(touch two) `touch three`\".csv", clicks(30, 1))
        for command in ("cat", 'cat "$1"'):
            self.assertEqual(self.weft_json("eval", DEEPFM, "--data", data, "--pipe", command)["rows"], 30)
        self.assertEqual([path.name for path in self.folder.iterdir()], [data])


class BadRows(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("bad.csv", clicks(300, 1) + BAD_ROW * 25)

    def test_they_are_counted_and_only_the_first_are_shown(self) -> None:
        done = self.weft("eval", DEEPFM, "--data", "bad.csv", "--max-bad-rows", "25", "--json")
        clean = self.weft_json("eval", DEEPFM, "--data", "-", stdin=clicks(300, 1))
        self.assertEqual(json.loads(done.stdout), {**clean, "bad_rows": 25})
        self.assertIn("bad.csv:302", done.stderr)
        self.assertEqual(done.stderr.count("cheap"), 10)
        self.assertTrue(done.stderr.endswith("skipped 25 bad rows of the data\n"), done.stderr)

    def test_one_too_many_fails(self) -> None:
        self.assert_fails(["eval", DEEPFM, "--data", "bad.csv", "--max-bad-rows", "24"], "bad.csv:326")

    def test_the_limit_is_for_each_pass(self) -> None:
        flags = ["--data", "bad.csv", "--valid", "bad.csv", "--max-bad-rows=25", "--epochs=2", "--no-save"]
        summary = self.weft_json("train", DEEPFM, *flags)
        self.assertEqual((summary["rows"], summary["bad_rows"], summary["valid"]["bad_rows"]), (600, 25, 25))

    def test_whole_batches_may_be_bad(self) -> None:
        flags = ["--data", "bad.csv", "--max-bad-rows=25", "--set", "log.batch_size=10"]
        self.assertEqual(len(self.weft("predict", DEEPFM, *flags).stdout.split()), 301)
        self.assertEqual(self.weft_json("train", DEEPFM, *flags, "--no-save")["rows"], 300)
