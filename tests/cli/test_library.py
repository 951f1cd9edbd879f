"""The library, as a C program meets it."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BUILD, DEEPFM, HANG_SECONDS, ROOT, WEFT, CommandTest, clicks

SHARED_LIBRARY = BUILD / ".libs" / "libweft.so"


class Library(CommandTest):
    def test_the_sample_program_agrees_with_the_command(self) -> None:
        summary = self.train("--epochs", "2", rows=3000)
        program = BUILD / "samples" / "train_and_predict"
        text = subprocess.check_output([program, DEEPFM, "train.csv"], cwd=self.folder, text=True, timeout=HANG_SECONDS)
        self.assertIn(f"auc {summary['auc']:.4f}\n", text)
        rows, scores = zip(*re.findall(r"(?m)^(.*) -> (.*)$", text))
        expected = self.weft("predict", "model", "--data", "-", stdin="\n".join(rows)).stdout.split()[1:]
        self.assertEqual(list(scores), [f"{float(score):.4f}" for score in expected])

    def test_two_sessions_learn_as_the_single_graph_does(self) -> None:
        text = subprocess.check_output([BUILD / "samples" / "two_sessions"], text=True, timeout=HANG_SECONDS)
        split, whole = zip(*re.findall(r"two sessions (\S+), one graph (\S+)", text))
        self.assertEqual(split, whole)
        self.assertLess(float(split[-1]), float(split[0]) / 20)

    def test_a_graph_built_in_code_learns_and_is_a_graph_file(self) -> None:
        command = [str(BUILD / "samples" / "build_graph"), "built.json"]
        text = subprocess.check_output(command, cwd=self.folder, text=True, timeout=HANG_SECONDS)
        losses = [float(loss) for loss in re.findall(r"loss (\S+)", text)]
        self.assertLess(losses[-1], losses[0] / 20)
        self.assertIn("hidden/kernel", self.weft("check", "built.json").stdout)

    def test_the_generator_follows_its_seed(self) -> None:
        self.assertTrue(clicks(300, 2).startswith(clicks(50, 2)))
        self.assertNotEqual(clicks(300, 1), clicks(300, 2))

    @unittest.skipUnless(SHARED_LIBRARY.exists(), "this build has no shared library")
    def test_null_arguments_give_an_error_or_a_neutral_value(self) -> None:
        if re.search(rb"__[at]san_init", SHARED_LIBRARY.read_bytes()):
            self.skipTest("Python cannot load a library that needs a sanitizer's runtime")
        self.train()
        command: list[str | Path] = [
            sys.executable,
            ROOT / "tests/cli/null_arguments.py",
            SHARED_LIBRARY,
            ROOT / "api/weft.h",
        ]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=HANG_SECONDS, check=False
        )
        self.assertEqual(done.returncode, 0, (done.stdout.splitlines()[-1:], done.stderr))
        self.assertIn("weft_train with NULL for context\n", done.stdout)

    @unittest.skipUnless(SHARED_LIBRARY.exists(), "this build has no shared library")
    def test_exports_exactly_what_the_header_declares(self) -> None:
        table = subprocess.check_output(["nm", "--dynamic", "--defined-only", SHARED_LIBRARY], text=True)
        header = (ROOT / "api" / "weft.h").read_text(encoding="utf-8")
        declared = re.findall(r"(?m)^WEFT_API [^(]*\b(weft_\w+)\(", header)
        self.assertEqual({line.split()[-1] for line in table.splitlines()}, set(declared) - {"weft_plugin_init"})

    def test_the_pinned_api_is_all_still_there(self) -> None:
        subprocess.run([BUILD / "tests" / "compat" / "api_pin"], check=True, timeout=HANG_SECONDS)
        pinned = set((ROOT / "tests" / "compat" / "symbols.txt").read_text().split())
        self.assertIn("weft_call_run", pinned)
        for provider in (WEFT, SHARED_LIBRARY) if SHARED_LIBRARY.exists() else (WEFT,):
            table = subprocess.check_output(["nm", "--dynamic", "--defined-only", provider], text=True)
            self.assertEqual(pinned - set(table.split()), set(), provider)
