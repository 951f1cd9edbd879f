"""samples/scorer.c: a serving process beside a training one."""

import subprocess

from harness import BUILD, HANG_SECONDS, CommandTest

ROW = "1,5,u0,ad0,site0,phone"


class Scorer(CommandTest):
    def predicted(self) -> str:
        return f"{ROW} -> {self.weft('predict', 'model', '--data', '-', stdin=ROW).stdout.split()[1]}\n"

    def test_takes_up_a_new_model_and_outlives_a_bad_record(self) -> None:
        self.train(rows=1000)
        first = self.predicted()
        command = ["timeout", str(HANG_SECONDS), str(BUILD / "samples/scorer"), "model", "log:$records", "click"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=self.folder, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as scorer:
            assert scorer.stdin and scorer.stdout and scorer.stderr
            print(ROW, "x,y,u0,ad0,site0,phone", sep="\n", file=scorer.stdin, flush=True)
            self.assertEqual(scorer.stdout.readline(), first)
            self.assertIn('"x"', scorer.stderr.readline())
            self.weft("train", "model", "--data", "train.csv", "--out", "model")
            self.assertIn("now serving step", scorer.stderr.readline())
            scores, errors = scorer.communicate(f"{ROW}\n" * 50)
        self.assertEqual((scorer.returncode, errors), (0, ""))
        self.assertEqual(scores, self.predicted() * 50)
        self.assertNotEqual(self.predicted(), first)
