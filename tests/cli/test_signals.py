"""What SIGINT and SIGTERM do to `weft train`."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable

from harness import DEEPFM, HANG_SECONDS, WEFT, CommandTest, clicks

START = ["train", DEEPFM, "--set", "log.batch_size=64"]
# While "hold" exists, b.csv's rows are kept back.
STALL = 'if [ "$1" = b.csv ]; then echo $$ > stalled; while [ -e hold ]; do sleep 0.05; done; fi; cat'
STALLING = [*START, "--data", "a.csv", "b.csv", "--pipe", STALL]


class Signals(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("a.csv", clicks(600, 1))
        self.write("b.csv", clicks(600, 2))
        # A handler, unlike an ignored signal, is not inherited.
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

    def start(self, *args: str, stderr: int = subprocess.PIPE) -> subprocess.Popen[str]:
        run = subprocess.Popen([WEFT, *args], cwd=self.folder, stdin=subprocess.PIPE, stderr=stderr, text=True)
        self.addCleanup(run.__exit__, None, None, None)
        self.addCleanup(run.kill)
        return run

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def wait_for(self, name: str, run: subprocess.Popen[str]) -> None:
        path = self.folder / name
        self.wait_until(lambda: run.poll() is not None or (path.exists() and path.stat().st_size))

    def stop(self, run: subprocess.Popen[str], number: signal.Signals) -> str:
        run.send_signal(number)
        run.wait(HANG_SECONDS)
        assert run.stderr
        messages = run.stderr.read()
        self.assertEqual(run.returncode, -number, messages)
        self.assertIn(f"stopped by {number.name} after step", messages)
        return messages

    def files(self, model: str) -> dict[str, bytes]:
        return {path.name: data for path, data in self.snapshot(model).items()}

    def test_a_busy_run_saves_and_resumes_to_the_same_bits(self) -> None:
        command = [*START, "--data=a.csv", "--set=log.shuffle=100", "--epochs=1000000"]
        for number in (signal.SIGINT, signal.SIGTERM):
            run = self.start(*command, f"--out={number.name}", f"--metrics={number.name}.log")
            self.wait_for(f"{number.name}.log", run)
            messages = self.stop(run, number)
            self.assertIn(f"saved as {number.name}; to go on, repeat the command with --resume\n", messages)
            steps = int(messages.split("after step ")[1].split(";")[0]) + 13
            self.assertEqual(
                self.weft_json(*command, f"--steps={steps}", f"--out={number.name}", "--resume")["steps"], 13
            )
            self.weft(*command, f"--steps={steps}", "--out=unbroken")
            self.assertEqual(self.files(number.name), self.files("unbroken"))

    def test_a_run_that_waits_for_its_input(self) -> None:
        rows = clicks(3000, 1)
        command = [*START, "--data=-", "--checkpoint-every=3"]
        self.weft(*command, "--out=unbroken", stdin=rows)
        run = self.start(*command, "--out=model")
        assert run.stdin
        run.stdin.write(rows[: len(rows) // 2])
        run.stdin.flush()
        self.wait_for("model/manifest.json", run)
        self.assertIn("--resume and the same input", self.stop(run, signal.SIGINT))
        self.weft(*command, "--out=model", "--resume", stdin=rows)
        self.assertEqual(self.files("model"), self.files("unbroken"))

    def test_a_run_that_waits_for_a_pipe_command_ends_it(self) -> None:
        self.weft(*STALLING, "--out=unbroken")
        (self.folder / "stalled").unlink()
        self.write("hold", "")
        run = self.start(*STALLING, "--out=model", "--checkpoint-every=2")
        self.wait_for("model/manifest.json", run)
        self.wait_for("stalled", run)
        self.stop(run, signal.SIGINT)
        self.assertFalse(os.path.exists(f"/proc/{int((self.folder / 'stalled').read_text())}"))
        (self.folder / "hold").unlink()
        self.weft(*STALLING, "--out=model", "--resume")
        self.assertEqual(self.files("model"), self.files("unbroken"))

    def test_nothing_is_saved_without_a_step_or_a_folder(self) -> None:
        self.train()
        before = self.files("model")
        self.write("hold", "")
        for flags in (["b.csv", "--out=model"], ["a.csv", "b.csv", "--no-save"]):
            run = self.start(*START, "--pipe", STALL, "--data", *flags)
            self.wait_for("stalled", run)
            self.assertIn("nothing was saved", self.stop(run, signal.SIGTERM))
            (self.folder / "stalled").unlink()
        self.assertEqual(self.files("model"), before)

    def test_early_stopping_keeps_its_best_epoch(self) -> None:
        command = [*START, "--data=a.csv", "--valid=b.csv", "--early-stop=loss", "--patience=1000000"]
        run = self.start(*command, "--epochs=1000000", "--out=model")
        self.wait_for("model/manifest.json", run)
        best = self.stop(run, signal.SIGINT).split(" was the best so far, and is saved as model")[0].split()[-1]
        self.weft(*START, "--data=a.csv", f"--epochs={best}", "--out=best")
        self.assertEqual(self.files("model"), self.files("best"))

    def test_a_second_signal_ends_it_at_once(self) -> None:
        if b"__tsan_init" in WEFT.read_bytes():
            self.skipTest("ThreadSanitizer holds back a signal while its thread is blocked in a write")
        # The first leaves it stuck on its message, since nobody reads them.
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, bytes(4096))
        os.set_blocking(writer, True)
        run = self.start(
            *START,
            "--data=a.csv",
            "--set=log.repeat=forever",
            "--steps=1000000000",
            "--out=model",
            "--checkpoint-every=5",
            stderr=writer,
        )
        self.wait_for("model/manifest.json", run)
        run.send_signal(signal.SIGINT)

        def is_ended_by_another() -> bool:
            run.terminate()
            return run.poll() is not None

        self.wait_until(is_ended_by_another)
        self.assertEqual(run.returncode, -signal.SIGTERM)
        self.weft("eval", "model", "--data=a.csv")
