"""The shortest form of tests/soak."""

import subprocess

from harness import BUILD, HANG_SECONDS, ROOT, CommandTest


class Soak(CommandTest):
    def test_training_saving_reloading_and_predicting_hold_no_more_over_time(self) -> None:
        command = [str(BUILD / "tests/soak/soak"), str(ROOT / "tests/soak/graph.json"), "0"]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=HANG_SECONDS, check=False
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
        *_, last_tenth, verdict = done.stdout.splitlines()
        _, steps, predictions, reloads = map(int, last_tenth.split()[:4])
        self.assertEqual((verdict, steps), ("flat", 8 * (reloads + 1)))
        self.assertGreaterEqual(reloads, 30)
        self.assertGreater(predictions, 0)
