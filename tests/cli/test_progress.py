"""What `weft train` shows while it works."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from harness import DEEPFM, HANG_SECONDS, WEFT, CommandTest, clicks

LIVE_LINE = re.compile(r"\r([^\r\n\x1b]+)\x1b\[K")
ENDLESS = ["--set", 'log.repeat="forever"', "--steps", "1000000000"]


class Progress(CommandTest):
    def watch(self, columns: int, *args: str, live_lines: int | None = None) -> str:
        """Trains on a terminal, to the end or until it has drawn so many live lines."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        command = [str(WEFT), "train", DEEPFM, "--data", self.write("train.csv", clicks(1000, 1)), "--no-save", *args]
        shown = ""
        deadline = time.monotonic() + HANG_SECONDS
        with subprocess.Popen(command, cwd=self.folder, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as child:
            os.close(terminal)
            # Reading fails once the command has closed the terminal.
            with contextlib.suppress(OSError):
                while time.monotonic() < deadline and select.select([screen], [], [], HANG_SECONDS)[0]:
                    shown += os.read(screen, 4096).decode()
                    if live_lines and len(LIVE_LINE.findall(shown)) >= live_lines:
                        break
            child.kill()
        return shown

    def test_a_terminal_gets_one_live_line(self) -> None:
        shown = self.watch(120, *ENDLESS, live_lines=2)
        self.assertNotIn("\n", shown)
        figures = r"^(epoch \d+  )?\[[#.]+\] +\d+%  [\d.]+[kM]? rows/s  loss [\d.e-]+  auc [\d.]+  [\d.]+[smh] left$"
        self.assertRegex(LIVE_LINE.findall(shown)[1], figures)

    def test_the_live_line_fits_a_narrow_terminal(self) -> None:
        line = LIVE_LINE.findall(self.watch(40, *ENDLESS, live_lines=1))[0]
        self.assertLess(len(line), 40)
        self.assertIn("rows/s", line)

    def test_a_terminal_keeps_a_line_for_each_epoch(self) -> None:
        lasting = re.sub(r"\r[^\r\n]*\x1b\[K", "", self.watch(80, "--epochs", "2"))
        self.assertRegex(lasting, r"^epoch 1/2 .*\r\nepoch 2/2 .*\r\ntrained .*\r\n$")

    def test_anything_else_gets_plain_lines(self) -> None:
        data = self.write("train.csv", clicks(1000, 1))
        done = self.weft("train", DEEPFM, "--data", data, "--valid", data, "--epochs", "2", "--out", "model")
        self.assertEqual(done.stdout, "")
        self.assertNotRegex(done.stderr, r"[\r\x1b]")
        ends = re.findall(
            r"^epoch (\d)/2 .* rows/s  loss \S+  auc \S+  valid loss \S+  valid auc \S+$", done.stderr, re.M
        )
        self.assertEqual(ends, ["1", "2"])
        self.assertTrue(done.stderr.endswith("saved as model\n"))
