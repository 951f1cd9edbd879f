"""The models that earlier versions saved, in tests/compat/vN, sound and damaged."""

from __future__ import annotations

import json
import os
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import BUILD, HANG_SECONDS, ROOT, CommandTest

VERSIONS = sorted((ROOT / "tests" / "compat").glob("v[0-9]*"), key=lambda path: int(path.name[1:]))
# One in so many of the files' bits is flipped. 1 takes several minutes.
DAMAGE_STRIDE = os.environ.get("WEFT_DAMAGE_STRIDE", "1009")


def read_tensors(model: Path) -> dict[str, Any]:
    (path,) = model.glob("state-*")
    content = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        name: (each["dtype"], each["shape"], content[start:][slice(*each["data_offsets"])])
        for name, each in header.items()
    }


class StoredModelTest(CommandTest):
    def take(self, version: Path) -> Any:
        """Puts a version's files in the scratch folder, and returns its scores."""
        shutil.rmtree(self.folder)
        shutil.copytree(version, self.folder)
        subprocess.run(["chmod", "-R", "u+w", self.folder], check=True)
        return json.loads((self.folder / "scores.json").read_text())


class Compatibility(StoredModelTest):
    def each_model(self, when: str) -> Iterator[tuple[str, list[float]]]:
        for version in VERSIONS:
            yield from self.take(version)[when].items()

    def assert_scores(self, model: str, expected: list[float], tolerance: float) -> None:
        scores = self.weft("predict", model, "--data", "new.csv").stdout.split()[1:]
        self.assertEqual(len(scores), len(expected))
        for score, wanted in zip(scores, expected):
            self.assertAlmostEqual(float(score), wanted, delta=tolerance, msg=model)

    def test_every_format_version_has_stored_models(self) -> None:
        self.train(rows=10)
        newest = json.loads((self.folder / "model" / "manifest.json").read_text())["weft_model"]
        self.assertEqual([path.name for path in VERSIONS], [f"v{number + 1}" for number in range(newest)])

    def test_stored_models_verify_and_score_as_they_did_without_their_inputs(self) -> None:
        for model, scores in self.each_model("saved"):
            (self.folder / "codes.txt").unlink(missing_ok=True)
            shutil.rmtree(self.folder / "data", ignore_errors=True)
            self.assertEqual(self.weft("inspect", model, "--verify").stdout, f"{model}: ok, step 10\n")
            self.assert_scores(model, scores, 1e-6)

    def test_stored_checkpoints_resume_to_the_scores_that_they_did(self) -> None:
        for model, scores in self.each_model("finished"):
            self.assertIn("after step 10", self.weft("train", "graph.json", "--out", model, "--resume").stderr)
            self.assert_scores(model, scores, 1e-5)

    def test_every_tensor_of_the_newest_version_is_loaded_and_saved_again(self) -> None:
        self.take(VERSIONS[-1])
        stored = read_tensors(self.folder / "checkpoint")
        for model in ("checkpoint", "delta"):
            self.weft("run", model, "logit/bias", "--out", "again")
            self.assertEqual(read_tensors(self.folder / "again"), stored)
        self.weft("export", "checkpoint", "--out", "exported", "--precision", "int8")
        self.assertEqual(read_tensors(self.folder / "exported"), read_tensors(self.folder / "export"))


class Damage(StoredModelTest):
    def setUp(self) -> None:
        super().setUp()
        self.models = list(self.take(VERSIONS[-1])["saved"])

    def test_each_flip_and_cut_is_refused_by_name_or_at_least_survived(self) -> None:
        for model in ("export-delta", "shards") if DAMAGE_STRIDE == "1009" else self.models:
            command: list[str | Path] = [BUILD / "tests/compat/damage", model, "new.csv", DAMAGE_STRIDE]
            limit = HANG_SECONDS * 1009 / int(DAMAGE_STRIDE)
            counts = json.loads(subprocess.check_output(command, cwd=self.folder, timeout=limit))
            self.assertGreater(counts["refused"], 8 * (self.folder / model / "manifest.json").stat().st_size)
            self.assertEqual(counts["unchecked_scored"] > 0, model.startswith("export"))

    def test_a_link_in_a_model_is_not_followed(self) -> None:
        for path in sorted((self.folder / "shards").iterdir()):
            path.rename(self.folder / "outside")
            path.symlink_to("../outside")
            self.assert_fails(["inspect", "shards"], f"{path.name} is a link")
            (self.folder / "outside").replace(path)
        (self.folder / "current").symlink_to("shards")
        self.weft("inspect", "current")

    def test_a_save_writes_through_no_link(self) -> None:
        model = self.folder / "checkpoint"
        before = self.snapshot("export"), (self.folder / "new.csv").read_bytes()
        (model / "weft-unfinished.tmp").symlink_to("../new.csv")
        (model / "state-0123456789abcdef.safetensors").symlink_to("../new.csv")
        (model / "step-1").symlink_to("../export")
        train = ["train", "checkpoint", "--data", "data", "--steps", "1", "--out", "checkpoint"]
        self.weft(*train, "--keep-checkpoints", "1")
        (model / "step-11").symlink_to("../export")
        self.assert_fails([*train, "--keep-checkpoints", "1"], "it is a link")
        (model / "manifest.json").unlink()
        (model / "manifest.json").symlink_to("../new.csv")
        self.weft("train", "graph.json", "--out", "checkpoint")
        self.assertEqual((self.snapshot("export"), (self.folder / "new.csv").read_bytes()), before)

    def test_a_model_reads_only_the_files_that_it_is_given(self) -> None:
        refusal = "a model reads nothing outside its folder"
        for verb in (["predict"], ["eval"], ["peek"], ["train", "--no-save"]):
            self.assert_fails([*verb, "checkpoint"], 'names "data"', refusal, "--data")
        self.assertEqual(self.weft_json("eval", "checkpoint", "--set", "log.files=data")["rows"], 64)
        shorter = ["eval", "checkpoint", "--data", "data", "--set", "codes.limit=2"]
        self.assert_fails(shorter, 'names "codes.txt"', refusal, '"file"')
        self.weft(*shorter, "--set", "codes.file=codes.txt")
        self.train(rows=10, out="other")
        self.assert_fails(["train", "checkpoint", "--data", "data", "--no-save", "--warm-start", "other"], refusal)

    def test_a_path_that_a_setting_saved_needs_the_setting_again(self) -> None:
        self.weft("train", "graph.json", "--set", "log.files=new.csv", "--out", "set")
        self.assert_fails(["eval", "set"], "a model reads nothing outside its folder")
        self.assertEqual(self.weft_json("eval", "set", "--set", "log.files=new.csv")["rows"], 12)

    def test_newer_versions_are_refused_before_anything_else(self) -> None:
        self.write("export/manifest.json", '{"weft_model": 999, "files": {}}')
        self.assert_fails(["inspect", "export"], "the model has format version 999", "use a newer one")
        self.write("newer.json", '{"weft": 999, "layers": []}')
        self.assert_fails(["check", "newer.json"], "the graph has format version 999", "use a newer one")

    def test_verify_goes_through_the_kept_models_and_names_each_damaged_file(self) -> None:
        self.weft("train", "graph.json", "--out", "kept", "--checkpoint-every", "2", "--keep-checkpoints", "4")
        lines = self.weft_lines("inspect", "kept", "--verify", "--json")
        self.assertEqual([line["step"] for line in lines], [16, 8, 10, 12, 14])
        damaged = [next((self.folder / "kept" / name).glob("state-*")) for name in ("step-8", "step-12")]
        for path in damaged:
            path.write_bytes(path.read_bytes()[:-1] + b"!")
        done = self.weft("inspect", "kept", "--verify", status=1)
        self.assertEqual(
            [line.split(":")[0] for line in done.stdout.splitlines()], ["kept", "kept/step-10", "kept/step-14"]
        )
        for path in damaged:
            self.assertIn(f"kept/{path.parent.name}: {path.name} is damaged", done.stderr)
        self.assert_fails(["inspect", "graph.json", "--verify"], "as a model's folder")
        self.assert_fails(["inspect", "kept", "hashed", "--verify"], "a whole model", status=2)

    def test_a_large_export_opens_unchecked_but_does_not_verify(self) -> None:
        self.weft("train", "graph.json", "--set", "by_div.rows=600000", "--steps", "1", "--out", "large")
        self.weft("export", "large", "--out", "served")
        (path,) = (self.folder / "served").glob("state-*")
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(b"flip")
        self.weft("predict", "served", "--data", "new.csv")
        self.assert_fails(["inspect", "served", "--verify"], f"{path.name} is damaged")
        os.truncate(path, path.stat().st_size - 1)
        self.assert_fails(["predict", "served", "--data", "new.csv"], f"{path.name} is damaged")
