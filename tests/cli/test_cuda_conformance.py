"""The conformance cases again, with every node that can be on a GPU there."""

from __future__ import annotations

import json
import re
import subprocess
import sys

from harness import ROOT, WEFT, CommandTest

CASES = ROOT / "tests" / "conformance"


class CudaConformanceTest(CommandTest):
    def test_the_cases_pass_on_cuda(self) -> None:
        self.use_cuda()
        files = [json.loads(path.read_bytes()) for path in sorted(CASES.rglob("*.json"))]
        cases = [case for listed in files if isinstance(listed, list) for case in listed]
        # The flag would override the devices that the others are about.
        unplaced = [case for case in cases if not re.search(r'"device\\?":|"--device', json.dumps(case))]
        path = self.folder / self.write("cases.json", json.dumps(unplaced))
        command = [sys.executable, str(CASES / "check"), str(WEFT), str(path), "--", "--device", "cuda"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        said = done.stdout + done.stderr
        self.assertTrue(said == f"{len(unplaced)} passed, 0 failed\n", said)
