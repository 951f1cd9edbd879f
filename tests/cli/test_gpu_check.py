"""The table of scripts/gpu-check tells the truth, which is tried here with the CPU as its device."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from harness import BUILD, HANG_SECONDS, ROOT, CommandTest, node

# Stands in for compute-sanitizer. Its second argument is the tool.
SANITIZER = """#!/bin/sh
echo '========= COMPUTE-SANITIZER'
case $2 in
memcheck) echo '========= Invalid write'; echo '========= ERROR SUMMARY: 1 error'; exit 66 ;;
racecheck) echo '========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)' ;;
initcheck) echo 'weft: no memory'; echo '========= ERROR SUMMARY: 0 errors'; exit 1 ;;
esac
"""


class GpuCheckTest(CommandTest):
    def table(self, *args: str, status: int) -> str:
        command = [sys.executable, str(ROOT / "tests" / "hardware" / "gpu_check.py"), f"--programs={BUILD}", *args]
        done = subprocess.run(
            [*command, "--device=cpu", "--logs=logs"],
            cwd=self.folder,
            env=os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertEqual(done.stdout.strip(), (self.folder / "logs" / "table.txt").read_text().strip())
        return " ".join(done.stdout.split())

    def write_case(self, name: str, expected: float) -> str:
        graph = {"weft": 1, "nodes": [node("x", "constant", value=1.5)]}
        case = {"name": name, "graph": graph, "runs": [{"x": expected}]}
        return "--cases=" + self.write(f"{name}.json", json.dumps([case]))

    def test_a_wrong_result_fails(self) -> None:
        right, wrong = self.write_case("right", 1.5), self.write_case("wrong", 2.5)
        self.assertIn("ok cases 1 of 1 passed", self.table("conformance", right, status=0))
        table = self.table("conformance", right, wrong, status=1)
        self.assertIn("FAIL cases 1 of 2 passed", table)
        self.assertIn("expected 2.5, got 1.5", table)

    def test_only_a_clean_summary_passes_and_a_broken_part_stops_no_other(self) -> None:
        (self.folder / self.write("compute-sanitizer", SANITIZER)).chmod(0o755)
        table = self.table("conformance", "sanitizer", "--cases=absent.json", "--samples=fm", status=1)
        self.assertIn("FAIL memcheck 0 of 1 passed FAIL fm Invalid write", table)
        self.assertIn("ok racecheck 1 of 1 passed", table)
        self.assertIn("FAIL initcheck 0 of 1 passed FAIL fm status 1: weft: no memory", table)
        self.assertIn("FAIL synccheck 0 of 1 passed FAIL fm it printed no summary", table)
        self.assertIn("conformance FAIL could not finish", table)
