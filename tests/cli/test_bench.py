"""bench/run measures real work, and its table tells the truth. No peer is needed here."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from array import array

from harness import BUILD, HANG_SECONDS, ROOT, CommandTest

sys.path.append(str(ROOT / "bench"))

from speed.lookup import compare_sums, read_floats
from speed.table import Outcome, Row, alternate, compare_losses, ratio

BATCH, BAG, DIM = 16, 3, 64


class LookupUpdateTest(CommandTest):
    def record(self, *flags: str) -> dict[str, float]:
        sizes = f"--mib 1 --steps 5 --batch {BATCH} --bag {BAG} --dim {DIM} --ids zipf".split()
        command = [str(BUILD / "bench" / "lookup_update"), *sizes, "--record", str(self.folder), *flags]
        report: dict[str, float] = json.loads(subprocess.check_output(command, timeout=HANG_SECONDS))
        return report

    def replay(self, report: dict[str, float], rule: str, skipped_step: int | None = None) -> list[float]:
        ids, gradient = array("Q", (self.folder / "ids.u64").read_bytes()), read_floats(self.folder / "gradient.f32")
        rows, squares = {each: [report["start_value"]] * DIM for each in ids}, dict.fromkeys(ids, 0.0)
        steps = [ids[first : first + BATCH * BAG] for first in range(0, len(ids), BATCH * BAG)]
        for step in (step for number, step in enumerate(steps) if number != skipped_step):
            for each in set(step):
                bags = [entry // BAG for entry, other in enumerate(step) if other == each]
                summed = [sum(gradient[bag * DIM + j] for bag in bags) for j in range(DIM)]
                squares[each] += sum(g * g for g in summed) / DIM
                rate = report["learning_rate"] / (1 if rule == "sgd" else math.sqrt(squares[each]))
                rows[each] = [w - rate * g for w, g in zip(rows[each], summed)]
        last_bags = (steps[-1][bag * BAG : (bag + 1) * BAG] for bag in range(BATCH))
        return [sum(rows[each][j] for each in bag) for bag in last_bags for j in range(DIM)]

    def test_the_recorded_sums_are_those_of_every_step_and_no_fewer(self) -> None:
        for table, rule in ("fixed", "sgd"), ("hash", "rowwise_adagrad"):
            with self.subTest(table=table, rule=rule):
                report = self.record("--table", table, "--rule", rule)
                sums = read_floats(self.folder / "sums.f32")
                self.assertEqual(compare_sums(sums, self.replay(report, rule))[1], "")
                self.assertEqual(compare_sums(sums, self.replay(report, rule, skipped_step=2))[1], "sums differ")


class BenchTableTest(CommandTest):
    def test_sides_take_turns_and_each_round_has_its_own_ratio(self) -> None:
        rates = iter([10, 1, 20, 10, 90, 30])
        ours, theirs = alternate(3, lambda: Outcome(next(rates)), lambda: Outcome(next(rates)))
        self.assertEqual(ratio(ours, theirs), 3)

    def test_a_target_is_met_only_from_its_own_side(self) -> None:
        self.assertIn("met", Row("rate", figure=2, target=2).cells())
        self.assertIn("**missed**", Row("rate", figure=1.9, target=2).cells())
        self.assertIn("**missed**", Row("memory", figure=551, target=550, at_most=True).cells())

    def test_one_round_with_another_loss_voids_the_figure(self) -> None:
        ours = [Outcome(9, loss=0.5)] * 2
        for loss, passes in (0.5005, True), (0.502, False), (math.nan, False):
            _, problem = compare_losses(ours, [Outcome(1, loss=0.5), Outcome(1, loss=loss)], tolerance=0.001)
            self.assertEqual(Row("rate", figure=9, target=2, problem=problem).passes(), passes)

    def test_a_package_that_does_not_install_is_reported(self) -> None:
        programs = self.folder / "python" / "bin"
        programs.mkdir(parents=True)
        (programs / "pip").touch()
        (programs / "python").write_text("#!/bin/sh\necho 'no such release' >&2\nexit 1\n")
        (programs / "python").chmod(0o755)
        done = subprocess.run(
            [sys.executable, "-B", "-m", "speed", "fm", f"--build={BUILD}", f"--scratch={self.folder}"],
            env=os.environ | {"PYTHONPATH": str(ROOT / "bench")},
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
            check=False,
        )
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"\| fm \|.*\*\*not measured\*\*")
        self.assertRegex(done.stdout, "numpy did not install: .*no such release")
