"""`weft train` when it is killed, shares its folder, or fills its disk.

WEFT_KILLS=200 kills it that many times, in place of a few.
"""

from __future__ import annotations

import fcntl
import json
import os
import random
import shlex
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness import DEEPFM, HANG_SECONDS, WEFT, CommandTest, clicks

KILLS = int(os.environ.get("WEFT_KILLS", "9"))
START = ["train", DEEPFM, "--data=a.csv", "--set=log.batch_size=50", "--set=deep/layer1.units=4", "--threads=2"]
# Saves take most of such a run, so most kills land in one.
CHECKPOINTING = [*START, "--set=log.shuffle=100", "--epochs=2", "--checkpoint-every=1", "--resume"]
WAYS = {"whole": [], "keeping": ["--keep-checkpoints=2"], "deltas": ["--delta-checkpoints", "--keep-checkpoints=1"]}


def leftovers(model: Path) -> list[str]:
    """The files that the manifest, if there is one, does not account for."""
    manifest = model / "manifest.json"
    text = manifest.read_text() if manifest.exists() else ""
    return sorted(
        path.name for path in model.glob("*") if path.is_file() and path != manifest and path.name not in text
    )


class Crashes(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("a.csv", clicks(600, 1))

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([WEFT, *args], cwd=self.folder, stderr=subprocess.DEVNULL)

    def state_of(self, model: str) -> str:
        """Loads a model, which checks every file, and gives the checksum of its state saved whole."""
        self.weft("train", model, "--data=a.csv", "--steps=1", "--out=loaded")
        return str(json.loads((self.folder / "loaded/manifest.json").read_text())["state"]["xxh3"])

    def is_killed_after(self, seconds: float, *args: str) -> bool:
        with self.start(*args) as run:
            time.sleep(seconds)
            run.kill()
        self.assertIn(run.returncode, (0, -signal.SIGKILL))
        return run.returncode != 0

    def check_after_kill(self, model: Path, earlier_step: int) -> int:
        """Returns the model's step, or 0 if there is no model yet."""
        for manifest in model.rglob("manifest.json"):
            self.weft("check", str(manifest.parent))
        # At worst, the old model's files after a commit, or the new one's before it.
        self.assertLessEqual(len([name for name in leftovers(model) if name.startswith("state")]), 1)
        # Two are to be kept, one may be due for removal, and one half made.
        self.assertLessEqual(len(list(model.glob("step-*"))), 4)
        manifest = model / "manifest.json"
        step = int(json.loads(manifest.read_text())["step"]) if manifest.exists() else 0
        self.assertGreaterEqual(step, earlier_step)
        return step

    def kill_and_resume(self, way: str, kills: int, seen: Counter[str]) -> None:
        command = [*CHECKPOINTING, *WAYS[way]]
        began = time.monotonic()
        self.weft(*command, f"--out={way}")
        seconds = time.monotonic() - began
        unbroken = self.state_of(way)
        moments = random.Random(way)
        while kills:
            seen["runs"] += 1
            model = self.folder / f"run{seen['runs']}"
            step = 0
            while kills and self.is_killed_after(moments.uniform(0, seconds / 2), *command, f"--out={model}"):
                kills -= 1
                step = self.check_after_kill(model, step)
                seen["in a save" if leftovers(model) else "between saves" if step else "before a save"] += 1
            self.weft(*command, f"--out={model}")
            self.assertEqual(self.state_of(str(model)), unbroken)

    def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(self) -> None:
        seen: Counter[str] = Counter()
        for number, way in enumerate(WAYS):
            with self.subTest(way):
                self.kill_and_resume(way, len(range(number, KILLS, len(WAYS))), seen)
        if "WEFT_KILLS" in os.environ:
            print(f"\n{KILLS} kills: {dict(seen)}")

    def test_two_writers_leave_one_of_their_models(self) -> None:
        commands = [[*START, "--checkpoint-every=1", "--delta-checkpoints", f"--seed={seed}"] for seed in (1, 2)]
        for seed, command in enumerate(commands):
            self.weft(*command, f"--out=alone{seed}")
        self.weft(*commands[0], "--steps=1", "--out=model")
        with self.start(*commands[0], "--out=model") as one, self.start(*commands[1], "--out=model") as other:
            while one.poll() is None or other.poll() is None:
                self.weft("check", "model")
        self.assertEqual((one.returncode, other.returncode), (0, 0))
        self.assertIn(self.state_of("model"), [self.state_of("alone0"), self.state_of("alone1")])
        self.assertEqual(leftovers(self.folder / "model"), [])

    def test_a_writer_waits_for_the_one_before(self) -> None:
        self.weft(*START, "--steps=1", "--out=model")
        self.write("model/weft-unfinished.tmp", "the first writer's")
        before = self.snapshot("model")
        lock = os.open(self.folder / "model", os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with self.start(*START, "--steps=2", "--out=model") as second:
            deadline = time.monotonic() + HANG_SECONDS
            waiting = f"-> FLOCK ADVISORY WRITE {second.pid} "
            while second.poll() is None and time.monotonic() < deadline:
                if waiting in " ".join(Path("/proc/locks").read_text().split()):
                    break
                time.sleep(0.01)
            meanwhile = self.snapshot("model")
            os.close(lock)
        self.assertEqual((meanwhile, second.returncode), (before, 0))
        self.assertNotEqual(self.snapshot("model"), before)

    def test_a_full_disk_leaves_the_old_model_and_the_room_that_there_was(self) -> None:
        if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
            self.skipTest("no mount namespace can be made")
        self.weft(*START, "--steps=1", "--out=old")
        self.weft(*START, "--steps=2", "--out=new")
        page = os.sysconf("SC_PAGESIZE")
        old, new = ([-(-len(data) // page) for data in self.snapshot(name).values()] for name in ("old", "new"))
        train = shlex.join([str(WEFT), *START, "--steps=2", "--out=disk/old"])
        (self.folder / "disk").mkdir()
        # There is room for half of the new state, or for all of it and nothing else.
        for pages in (sum(old) + max(new) // 2, sum(old) + max(new)):
            mount = f"mount -t tmpfs -o size={pages * page} none disk && cp -r old disk"
            script = f"{mount} && ! {train} && diff -r old disk/old"
            done = subprocess.run(
                ["unshare", "-Urm", "sh", "-c", script], cwd=self.folder, capture_output=True, text=True, check=False
            )
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            self.assertRegex(done.stderr, r"cannot save a model as disk/old: .*\.(tmp|json).*No space left on device")

    def test_out_never_replaces_what_is_not_a_model(self) -> None:
        self.weft(*START, "--steps=1", "--out=runs/model")
        for folder in ("site", "project"):
            (self.folder / folder).mkdir()
        self.write("site/manifest.json", '{"name": "a web app"}')
        self.write("project/.hidden", "mine")
        before = self.snapshot(".")
        for out in ("site", "project", "runs", ".", "a.csv"):
            for command in (START, CHECKPOINTING, ["export", "runs/model"]):
                self.assert_fails([*command, f"--out={out}"], f"cannot save a model as {out}: ")
        self.assertEqual(self.snapshot("."), before)
