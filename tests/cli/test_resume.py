"""`weft train --checkpoint-every` and `--resume`."""

from __future__ import annotations

import json
import subprocess
import time

from harness import DEEPFM, HANG_SECONDS, WEFT, CommandTest, clicks, node

# Ten batches make an epoch.
START = ["train", DEEPFM, "--data", "a.csv", "--set", "log.batch_size=64"]
READINGS = [[], ["--epochs=3"], ["--epochs=3", "--set", "log.shuffle=100"], ["--epochs=3", "--set", "log.shuffle=true"]]


class Resume(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("a.csv", clicks(600, 1))

    def files(self, model: str) -> dict[str, bytes]:
        return {path.name: data for path, data in self.snapshot(model).items()}

    def test_a_stopped_run_ends_as_an_unbroken_one(self) -> None:
        for number, reading in enumerate(READINGS):
            with self.subTest(reading):
                self.weft(*START, *reading, "--out=unbroken")
                resumed = [*START, *(reading or ["--epochs=1"]), "--resume", f"--out=model{number}"]
                for steps in (3, 10, 14):
                    self.weft(*resumed, f"--steps={steps}")
                self.weft(*resumed)
                self.assertEqual(self.files(f"model{number}"), self.files("unbroken"))

    def test_a_killed_run_ends_as_an_unbroken_one(self) -> None:
        # While "hold" exists, the second file's rows are kept back.
        stall = 'if [ "$1" = b.csv ]; then while [ -e hold ]; do sleep 0.05; done; fi; cat'
        self.write("b.csv", clicks(600, 2))
        command = [*START, "--data=b.csv", "--epochs=2", "--set=log.shuffle=100", "--pipe", stall]
        self.weft(*command, "--out=unbroken")
        command += ["--out=model", "--checkpoint-every=3", "--resume"]
        self.write("hold", "")
        with subprocess.Popen([WEFT, *command], cwd=self.folder, stderr=subprocess.DEVNULL) as run:
            deadline = time.monotonic() + HANG_SECONDS
            while not (self.folder / "model/manifest.json").exists() and run.poll() is None:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)
            run.kill()
        (self.folder / "hold").unlink()
        self.assertIn(self.weft_json(*command)["steps"], (38 - 3, 38 - 6))
        self.assertEqual(self.files("model"), self.files("unbroken"))

    def test_earlier_checkpoints_are_kept_as_models(self) -> None:
        kept = ["step-4", "step-6"]
        for steps in (7, 8):
            self.weft(*START, f"--steps={steps}", f"--out=model{steps}", "--checkpoint-every=2", "--keep-checkpoints=2")
            self.assertEqual(sorted(path.name for path in (self.folder / f"model{steps}").glob("step-*")), kept)
        self.weft(*START, "--steps=4", "--out=four")
        self.assertEqual(self.files("model7/step-4"), self.files("four"))

    def test_a_run_resumed_from_deltas_ends_as_an_unbroken_one(self) -> None:
        self.write("a.csv", clicks(6000, 1))
        command = [*START, "--epochs=1", "--set=pairs/table.dim=64", "--set=deep/layer1.units=2"]
        self.weft(*command, "--out=unbroken")
        command += ["--out=model", "--delta-checkpoints", "--checkpoint-every=45", "--checkpoint-seconds=1000"]
        self.weft(*command, "--steps=91")
        self.assertGreater(len(self.files("model")), len(self.files("unbroken")))
        self.weft(*command, "--resume")
        for model in ("model", "unbroken"):
            self.weft("train", model, "--data=a.csv", "--steps=1", f"--out={model}-whole")
        self.assertEqual(self.files("model-whole"), self.files("unbroken-whole"))

    def test_checkpoint_flags_need_a_folder_for_the_latest_step(self) -> None:
        for flag in ("--checkpoint-seconds=1", "--keep-checkpoints=1", "--delta-checkpoints"):
            name = flag.split("=")[0]
            self.assert_fails([*START, flag, "--no-save"], f"{name} needs --out", status=2)
            early = ["--out=model", "--valid=a.csv", "--early-stop=loss", "--epochs=2"]
            self.assert_fails([*START, flag, *early], f"cannot go with {name}", status=2)

    def test_a_finished_run_is_left_alone(self) -> None:
        for limit in ("--epochs=2", "--steps=4"):
            self.weft(*START, limit, "--out=model")
            before = self.files("model")
            done = self.weft(*START, limit, "--out=model", "--resume", "--json")
            self.assertIn("already finished", done.stderr)
            self.assertEqual(json.loads(done.stdout)["steps"], 0)
            self.assertEqual(self.files("model"), before)

    def test_other_data_or_another_graph_is_refused(self) -> None:
        command = [*START, "--epochs=1", "--out=model", "--resume"]
        self.weft(*command, "--steps=4")
        before = self.files("model")
        self.assert_fails([*command, "--set", "step.learning_rate=0.5"], "its graph differs")
        for text in (clicks(600, 2), clicks(100, 1)):
            self.write("a.csv", text)
            self.assert_fails(command, "resum", "data")
        self.assertEqual(self.files("model"), before)

    def test_a_damaged_model_is_not_started_again(self) -> None:
        self.weft(*START, "--steps=4", "--out=model")
        self.write("model/manifest.json", "{")
        self.assert_fails([*START, "--out=model", "--resume"], "manifest.json")

    def test_fitted_and_loaded_vocabularies_come_back(self) -> None:
        self.write("devices.txt", "phone\ntablet\n")
        columns = [{"name": "clicked", "type": "float32"}, {"name": "device", "type": "string"}]
        for source in ({"file": "devices.txt"}, {"inputs": ["in:device"]}):
            graph = self.write_graph(
                node("in", "read", files="a.csv", batch_size=64, columns=columns),
                {"name": "words", "op": "vocabulary", **source},
                node("hot", "index_lookup", "words", "in:device", output="one_hot", pad_to_max_tokens=True),
                node("logit", "dense", "hot", units=1),
                node("loss", "sigmoid_cross_entropy", "logit", "in:clicked"),
                node("step", "sgd", "loss", learning_rate=0.1),
                train=["step"],
            )
            command = ["train", graph, "--epochs=1", "--set=words.max_tokens=8"]
            self.weft(*command, "--out=unbroken")
            self.weft(*command, "--out=model", "--steps=4")
            self.weft(*command, "--out=model", "--resume")
            self.assertEqual(self.files("model"), self.files("unbroken"))

    def test_a_graph_in_another_folder_that_names_its_files(self) -> None:
        (self.folder / "work").mkdir()
        self.write("work/graph.json", self.weft("init", "a.csv", "--label=clicked").stdout)
        (self.folder / "a.csv").rename(self.folder / "work/a.csv")
        command = ["train", "work/graph.json", "--epochs=1"]
        self.weft(*command, "--out=unbroken")
        self.weft(*command, "--out=model", "--steps=4")
        self.weft(*command, "--out=model", "--resume")
        self.assertEqual(self.files("model"), self.files("unbroken"))
