"""Metrics from the command: `--early-stop`, `--metrics` and groups."""

import json
import select
import subprocess
from typing import Any

from harness import WEFT, CommandTest, node


class Drifting(CommandTest):
    """Each epoch is one step that raises w by 1, so the epoch nearest the validation target is the best."""

    def setUp(self) -> None:
        super().setUp()
        columns = [{"name": "target", "type": "float32"}]
        self.write_graph(
            node("data", "read", columns=columns, batch_size=2),
            node("w", "variable"),
            node("zero", "sub", "data:target", "data:target"),
            node("guess", "add", "zero", "w"),
            node("level", "reduce_mean", "guess"),
            node("cost", "sub", "zero", "guess"),
            node("total", "reduce_mean", "cost"),
            node("step", "sgd", "total", learning_rate=1),
            node("rmse", "rmse", "guess", "data:target"),
            node("loss", "mean_squared_error", "guess", "data:target"),
            node("auc", "auc", "guess", "zero"),
            train=["step"],
            metrics=["rmse", "loss", "level", "total", "auc"],
        )
        self.write("train.csv", "target\n0\n0\n")
        self.write("valid.csv", "target\n3\n")
        self.command = ["train", "graph.json", "--data", "train.csv", "--valid", "valid.csv", "--out", "model"]

    def saved_epoch(self) -> Any:
        return self.weft_lines("run", "model", "w")[0]["w"]


class EarlyStopping(Drifting):
    def test_keeps_the_best_epoch(self) -> None:
        for flags, best, last in [
            (["rmse"], 3, 5),
            (["loss", "--patience", "1"], 3, 4),
            (["rmse", "--patience", "6"], 3, 9),
            (["total"], 9, 9),
            (["max:level"], 9, 9),
            (["min:level"], 1, 3),
            (["max:rmse"], 1, 3),
        ]:
            with self.subTest(flags):
                done = self.weft(*self.command, "--epochs", "9", "--json", "--early-stop", *flags)
                summary = json.loads(done.stdout)
                self.assertEqual((summary["best_epoch"], summary["epochs"], summary["steps"]), (best, last, last))
                self.assertEqual(summary["stopped_early"], last < 9)
                self.assertEqual((summary["best_valid"]["level"], summary["valid"]["level"]), (best, last))
                self.assertEqual(self.saved_epoch(), best)
                self.assertIn(f"epoch {best} was the best, and is saved as model", done.stderr)

    def test_a_tie_is_no_improvement(self) -> None:
        self.write("valid.csv", "target\n2.5\n")
        self.assertEqual(self.weft_json(*self.command, "--epochs", "9", "--early-stop", "rmse")["best_epoch"], 2)

    def test_refuses_what_it_cannot_judge(self) -> None:
        for metric, text in [("level", "max:level or min:level"), ("rmsd", 'mean "rmse"'), ("auc", "has no value")]:
            self.assert_fails([*self.command, "--epochs", "9", "--early-stop", metric], text)
        self.assertFalse((self.folder / "model").exists())

    def test_refuses_flags_that_do_not_fit(self) -> None:
        stop = ["--early-stop", "rmse"]
        self.assert_fails([*self.command, *stop], "needs --epochs", status=2)
        self.assert_fails([*self.command, *stop, "--resume"], "cannot go with --resume", status=2)
        self.assert_fails([*self.command, *stop, "--checkpoint-every", "1"], "cannot go with --checkpoint", status=2)
        self.assert_fails([*self.command, "--patience", "1"], "needs --early-stop", status=2)
        self.assert_fails(["train", "graph.json", "--no-save", *stop], "needs --valid", status=2)


class Groups(CommandTest):
    def test_a_bag_must_hold_one_group(self) -> None:
        columns = [{"name": "p", "type": "float32"}, {"name": "user", "type": "token"}]
        self.write_graph(
            node("data", "read", columns=columns),
            node("gauc", "grouped_auc", "data:p", "data:p", "data:user"),
            metrics=["gauc"],
        )
        data = self.write("rows.csv", "p,user\n1,a\n0,\n")
        self.assert_fails(["eval", "graph.json", "--data", data], "has 0 entries", "rows.csv:3")


class MetricsLog(Drifting):
    def log(self) -> list[Any]:
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def test_each_epoch_has_one_line(self) -> None:
        lines = self.weft_lines(*self.command, "--epochs", "9", "--early-stop", "rmse", "--metrics", "-")
        self.assertEqual(
            [
                (line["epoch"], line["step"], line["rows"], line["level"], line["valid"]["rmse"], line["best_epoch"])
                for line in lines
                if line["event"] == "epoch"
            ],
            [(n, n, 2 * n, n - 1, abs(n - 3), min(n, 3)) for n in range(1, 6)],
        )
        self.assertIsNone(lines[0]["auc"])

    def test_a_file_is_replaced_unless_the_run_resumes(self) -> None:
        self.write("log", "old\n" * 500)
        self.weft(*self.command, "--epochs", "3", "--steps", "2", "--metrics", "log")
        self.weft(*self.command, "--epochs", "3", "--resume", "--metrics", "log")
        self.assertEqual([line["step"] for line in self.log() if line["event"] == "epoch"], [1, 2, 3])

    def test_lines_arrive_while_training(self) -> None:
        endless = [str(WEFT), "train", "graph.json", "--data", "-", "--no-save", "--metrics", "-"]
        pipe = subprocess.PIPE
        with subprocess.Popen(endless, cwd=self.folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
            assert process.stdin and process.stdout
            process.stdin.write(b"target\n")
            for _ in range(1200):
                process.stdin.write(b"0\n" * 2000)
                if select.select([process.stdout], [], [], 0.05)[0]:
                    break
            else:
                self.fail("no line came")
            line = json.loads(process.stdout.readline())
            process.communicate()
        self.assertEqual((line["event"], line["rows"]), ("progress", 2 * line["step"]))

    def test_a_full_disk_fails_but_keeps_the_model(self) -> None:
        self.assert_fails([*self.command, "--epochs", "2", "--metrics", "/dev/full"], "cannot write to /dev/full")
        self.assertEqual(self.saved_epoch(), 2)

    def test_refuses_bad_places(self) -> None:
        self.assert_fails([*self.command, "--metrics", "absent/log"], "cannot write to absent/log")
        self.assert_fails([*self.command, "--metrics", "./valid.csv"], "is an input", status=2)
