"""Plugins in the command, and the samples that extend the library."""

import re
import subprocess
import unittest

from harness import BUILD, HANG_SECONDS, ROOT, WEFT, CommandTest

GRAPH = str(ROOT / "samples" / "plugin.json")
PLUGIN = str(BUILD / "samples" / "plugin.so")
LINKED = BUILD / "tests" / "plugins" / "linked.so"


class Plugins(CommandTest):
    def test_the_sample_reader_trains(self) -> None:
        text = subprocess.check_output([BUILD / "samples" / "callback_reader"], text=True, timeout=HANG_SECONDS)
        figures = dict(line.split() for line in text.splitlines())
        self.assertEqual(figures["rows"], "12800")
        self.assertGreater(float(figures["auc"]), 0.95)

    def test_the_sample_plugin_trains(self) -> None:
        summary = self.weft_json("train", GRAPH, "--plugin", PLUGIN, "--out", "model")
        self.assertEqual((summary["steps"], summary["rows"]), (500, 500 * 33))
        self.assertLess(self.weft_json("eval", "model", "--plugin", PLUGIN)["loss"], 1e-3)
        self.assert_fails(["eval", "model"], 'unknown op "leaky_relu"')
        self.weft("export", "model", "--plugin", PLUGIN, "--out", "serving")
        exported, saved = (self.weft("predict", each, "--plugin", PLUGIN).stdout for each in ("serving", "model"))
        self.assertEqual(exported, saved)

    def test_its_op_is_listed(self) -> None:
        self.assertIn("The slope below zero.", self.weft("ops", "leaky_relu", "--plugin", PLUGIN).stdout)

    def test_a_plugin_that_cannot_start_is_named(self) -> None:
        failing = str(BUILD / "tests" / "plugins" / "failing.so")
        self.assert_fails(["ops", "--plugin", failing], "failing.so", "the queue is down")
        self.assert_fails(["ops", "--plugin", PLUGIN, "--plugin", PLUGIN], 'already a function called "vee"')

    @unittest.skipUnless(LINKED.exists(), "this build has no shared library")
    def test_a_plugin_may_be_linked_to_the_library(self) -> None:
        self.assertIn("libweft.so", subprocess.check_output(["objdump", "-p", LINKED], text=True))
        linked, plain = (
            self.weft_json("train", GRAPH, "--plugin", str(each), "--no-save") for each in (LINKED, PLUGIN)
        )
        self.assertEqual(linked["loss"], plain["loss"])
        self.assert_fails(["ops", "--plugin", str(BUILD / ".libs" / "libweft.so")], "does not define weft_plugin_init")

    def test_the_command_exports_the_header_and_nothing_else_of_its_own(self) -> None:
        table = subprocess.check_output(["nm", "--dynamic", "--defined-only", WEFT], text=True)
        exported = {line.split()[-1] for line in table.splitlines()}
        header = (ROOT / "api" / "weft.h").read_text(encoding="utf-8")
        declared = set(re.findall(r"(?m)^WEFT_API [^(]*\b(weft_\w+)\(", header)) - {"weft_plugin_init"}
        # The rest belongs to the C library, whose symbols have versions, or to a sanitizer.
        self.assertEqual({name for name in exported if "@" not in name and not name.startswith("_")}, declared)
