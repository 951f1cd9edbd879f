"""`--distributed`, under mpirun. tests/ranks has the finer points, with threads for ranks."""

from __future__ import annotations

import json
import os
import random
import signal
import sys
from typing import Any

from harness import BUILD, DEEPFM, HANG_SECONDS, WEFT, CommandTest, clicks, node
from mpi_jobs import MPIRUN, NOTE_PROCESS, JobTest

OPTIMIZERS = ["sgd", "momentum", "adagrad", "rowwise_adagrad", "rmsprop", "adam", "adamw", "ftrl"]
IDS, BATCH = 30, 10
TRAIN = ["train", "graph.json", "--data=rows.csv", "--json"]
ENDLESS = [*TRAIN, "--epochs=1000000", "--resume"]

# Has the kernel kill rank 1 the moment that any rank makes a file in the model's folder.
DIE_IN_A_SAVE = """
import fcntl, os, signal, sys
if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
    folder = os.open("model", os.O_RDONLY)
    os.set_inheritable(folder, True)
    fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_CREATE)
os.execv(sys.argv[1], sys.argv[1:])
"""

# Joins a second network namespace, under another host name, to the job's own. It lasts as long as its input.
TWO_HOSTS = """
set -e
mkfifo ready alive
unshare -nu sh -c 'hostname far; echo > ready; exec cat' < alive & far=$!
exec 3> alive
read -r _ < ready
printf '#!/bin/sh\\nshift; exec nsenter -t %s -n -u sh -c "$*"\\n' $far > agent
chmod +x agent
ip link add name near type veth peer name far netns $far
ip address add 192.0.2.1/24 dev near
ip link set near up
nsenter -t $far -n sh -c 'ip link set lo up; ip address add 192.0.2.2/24 dev far; ip link set far up'
"$@"
awk '$1 == "near:" { print $2 }' /proc/net/dev > received
"""


def rows(count: int, seed: int = 0) -> list[str]:
    """The later rows draw from more ids, so that the tables grow throughout."""
    rng = random.Random(seed)
    pairs = [(rng.randrange(min(IDS, 5 + row // 5)), rng.randrange(IDS // 2)) for row in range(count)]
    return [f"{int(rng.gauss(a % 3 - b % 2, 1) > 0.5)},{a},{b}\n" for a, b in pairs]


def numbers(value: Any) -> list[float]:
    if isinstance(value, dict):
        return numbers(list(value.values()))
    return [each for item in value for each in numbers(item)] if isinstance(value, list) else [value]


class Trained(JobTest):
    """Works on a graph in which each optimizer has a table and a layer."""

    def setUp(self) -> None:
        super().setUp()
        columns = [{"name": "label", "type": "float32"}, {"name": "ids", "type": "id", "from": ["a", "b"]}]
        nodes = [node("log", "read", batch_size=BATCH, columns=columns)]
        for name in OPTIMIZERS:
            nodes += [
                node(f"{name}/table", "embedding_table", dim=3),
                node(f"{name}/rows", "embedding", f"{name}/table", "log:ids"),
                node(f"{name}/flat", "flatten", f"{name}/rows"),
                node(f"{name}/layer", "dense", f"{name}/flat", units=1, activation="tanh"),
                node(name, name, "loss", learning_rate=0.02, variables=f"{name}/*"),
            ]
        self.write_graph(
            *nodes,
            node("slots", "click_table", dim=2),
            node("slots/rows", "embedding", "slots", "log:ids"),
            node("slots/logs", "cvm", "slots/rows"),
            node("slots/flat", "flatten", "slots/logs"),
            node("slots/layer", "dense", "slots/flat", units=1, activation="tanh", trainable=False),
            node("click_adagrad", "click_adagrad", "loss", "log:label"),
            node("logit", "add", "slots/layer", *(f"{name}/layer" for name in OPTIMIZERS)),
            node("click", "sigmoid", "logit"),
            node("loss", "sigmoid_cross_entropy", "logit", "log:label"),
            node("auc", "auc", "click", "log:label"),
            train=[*OPTIMIZERS, "click_adagrad"],
            metrics=["loss", "auc"],
            predict=["click"],
            weights=["slots/rows"]
            + [f"{name}/{part}" for name in OPTIMIZERS for part in ("rows", "layer/kernel", "layer/bias")],
        )
        self.write_rows("rows.csv", rows(20 * BATCH))
        self.write_rows("all.csv", [f"0,{each},{each}\n" for each in range(IDS)])

    def write_rows(self, name: str, lines: list[str]) -> str:
        return self.write(name, "".join(["label,a,b\n", *lines]))

    def weights(self, model: str) -> list[float]:
        return numbers(self.weft_lines("run", model, "@weights", "--data=all.csv"))

    def step(self, model: str) -> int:
        return int(self.weft_json("inspect", model)["step"])

    def assert_close(self, found: list[float], expected: list[float]) -> None:
        self.assertLessEqual(max(abs(a - b) for a, b in zip(found, expected, strict=True)), 1e-5)

    def assert_same_report(self, text: str, expected: Any) -> None:
        found = json.loads(text)
        self.assertEqual(found.keys(), expected.keys())
        keys = [key for key in expected if key != "seconds"]
        self.assert_close(numbers([found[key] for key in keys]), numbers([expected[key] for key in keys]))


class Agreement(Trained):
    def test_any_number_of_ranks_trains_as_one_process_does(self) -> None:
        report = self.weft_json(*TRAIN, "--out=alone")
        expected = self.weights("alone")
        self.assertEqual(report["steps"], 20)
        self.assertNotEqual(expected, self.weights("graph.json"))
        for ranks in (1, 2, 3, 4):
            with self.subTest(ranks):
                done = self.on(ranks, *TRAIN, f"--out=model{ranks}")
                self.assert_same_report(done.stdout, report)
                self.assertEqual(done.stderr.count("trained for 20 steps"), 1)
                self.assert_close(self.weights(f"model{ranks}"), expected)

    def test_nine_rows_on_two_ranks_with_validation_and_logs(self) -> None:
        self.write_rows("rows.csv", rows(9))
        command = [*TRAIN, "--set=log.batch_size=4", "--epochs=2", "--valid", self.write_rows("valid.csv", rows(21, 1))]
        report = self.weft_json(*command, "--out=alone")
        done = self.on(2, *command, "--out=model", "--metrics=log.jsonl", "--trace=trace.json")
        self.assert_same_report(done.stdout, report)
        self.assert_close(self.weights("model"), self.weights("alone"))
        events = [json.loads(line)["event"] for line in (self.folder / "log.jsonl").read_text().splitlines()]
        self.assertEqual(events.count("epoch"), 2)
        self.assertIn("sgd/layer", json.dumps(json.loads((self.folder / "trace.json").read_text())))

    def test_five_two_and_no_batches_on_three_ranks(self) -> None:
        shares = [rows(5 * 4), rows(2 * 4, 1), []]
        files = [self.write_rows(f"part{rank}.csv", share) for rank, share in enumerate(shares)]
        command = ["train", "graph.json", "--data", *files, "--set=log.batch_size=12", "--epochs=2", "--json"]
        command += ["--set=log.divide=files"]
        report = json.loads(self.on(3, *command, "--out=model").stdout)
        self.assertEqual((report["steps"], report["rows"]), (2 * 5, 2 * 28))
        self.weft(*command, "--out=alone")
        # A click table counts how often it was shown each id.
        shows = [
            [
                row[0][:2]
                for batch in self.weft_lines("run", model, "slots/rows", "--data=all.csv")
                for row in batch["slots/rows"]
            ]
            for model in ("model", "alone")
        ]
        self.assertEqual(shows[0], shows[1])
        self.assertGreater(sum(numbers(shows[0])), 28)

    def test_eval_and_predict_equal_one_process(self) -> None:
        self.weft(*TRAIN, "--out=model")
        scoring = ["model", "--data", self.write_rows("new.csv", rows(4 * BATCH + 1, 1)), "--json"]
        self.assert_same_report(self.on(3, "eval", *scoring).stdout, self.weft_json("eval", *scoring))
        found = [json.loads(line) for line in self.on(3, "predict", *scoring).stdout.splitlines()]
        self.assert_close(numbers(found), numbers(self.weft_lines("predict", *scoring)))

    def test_a_run_saved_on_two_ranks_resumes_on_three_and_on_one(self) -> None:
        command = [*TRAIN, "--epochs=1", "--resume"]
        self.weft(*command, "--out=alone")
        self.on(2, *command, "--out=model", "--steps=7")
        self.assertEqual(json.loads(self.on(3, *command, "--out=model", "--steps=13").stdout)["steps"], 6)
        self.assertEqual(self.weft_json(*command, "--out=model")["steps"], 7)
        self.assert_close(self.weights("model"), self.weights("alone"))

    def test_only_the_first_rank_needs_the_graph_and_a_profile_counts_its_bytes(self) -> None:
        (self.folder / "elsewhere").mkdir()
        command = ["profile", "graph.json", f"--data={self.folder}/rows.csv", "--json"]
        done = self.on(2, *command, before='[ "$OMPI_COMM_WORLD_RANK" = 0 ] || cd elsewhere')
        profile = json.loads(done.stdout)
        self.assertEqual((profile["steps"], profile["group"]["rank"], profile["group"]["size"]), (20, 0, 2))
        self.assertGreater(profile["group"]["sent_bytes"], 20 * len(OPTIMIZERS) * 7 * 4)  # the layers' gradients
        self.assertLessEqual(profile["threads"], max(1, len(os.sched_getaffinity(0)) // 2))
        shown = self.weft("profile", "--show", self.write("profile.json", done.stdout)).stdout
        self.assertRegex(shown, r"rank 0 of 2, which sends the others \d")

    def test_fetches_are_profiled_when_a_rank_has_no_rows(self) -> None:
        done = self.on(2, "profile", "graph.json", "@predict", "--data", self.write_rows("one.csv", rows(1)), "--json")
        self.assertEqual(json.loads(done.stdout)["steps"], 1)

    def test_two_hosts_train_over_tcp(self) -> None:
        hosts = ["--host", "192.0.2.1,192.0.2.2", "-np", "2", "-x", "WEFT_MODULE_PATH", "-x", "ASAN_OPTIONS"]
        command = ["sh", "-c", TWO_HOSTS, "sh", *MPIRUN, *hosts, str(WEFT), *TRAIN, "--out=model", "--distributed"]
        with self.launch(command, btl="self,tcp", plm_rsh_agent=str(self.folder / "agent")) as job:
            out, err = job.communicate(timeout=HANG_SECONDS)
        self.assertEqual(job.returncode, 0, err)
        self.assert_same_report(out, self.weft_json(*TRAIN, "--out=alone"))
        self.assert_close(self.weights("model"), self.weights("alone"))
        self.assertGreater(int((self.folder / "received").read_text()), 20 * 1000)


class Failures(Trained):
    def assert_ends_with(self, err: str, cause: str) -> None:
        self.assertRegex(err, rf"(?m)^weft: {cause}")
        self.assertEqual(err.count("weft: "), 1, err)

    def test_a_bad_row_on_one_rank_ends_all_unless_it_may_be_skipped(self) -> None:
        lines = rows(3 * BATCH)
        lines[2 * BATCH - 1] = "maybe,1,2\n"
        self.write_rows("rows.csv", lines)
        self.assert_ends_with(self.on(2, *TRAIN, "--out=model", status=1).stderr, r"rank 1: .*rows\.csv:21.*maybe")
        self.assertFalse((self.folder / "model/manifest.json").exists())
        done = self.on(2, *TRAIN, "--no-save", "--max-bad-rows=1")
        self.assertEqual([json.loads(done.stdout)[key] for key in ("rows", "bad_rows")], [3 * BATCH - 1, 1])
        self.assertRegex(done.stderr, r"weft: rank 1: .*rows\.csv:21")
        self.assertEqual(done.stderr.count("skipped 1 bad row"), 1)

    def test_ranks_share_one_allowance_of_bad_rows(self) -> None:
        lines = rows(BATCH)
        lines[0] = lines[-1] = "maybe,1,2\n"
        self.write_rows("rows.csv", lines)
        done = self.on(2, *TRAIN, "--no-save", "--max-bad-rows=1", status=1)
        self.assert_ends_with(done.stderr, r"rank 1: .*rows\.csv:11.*one bad row more than the 1 allowed")

    def test_a_log_that_cannot_be_opened_ends_all(self) -> None:
        done = self.on(3, *TRAIN, "--no-save", "--metrics=absent/log", status=1)
        self.assert_ends_with(done.stderr, "rank 0: cannot write to absent/log")

    def test_a_closed_pipe_ends_all(self) -> None:
        self.write_rows("rows.csv", rows(10_000))
        closed = 'mkfifo "pipe$$"; exec 3<> "pipe$$" > "pipe$$" 3<&-'
        self.weft("train", "graph.json", "--data=rows.csv", "--steps=1", "--out=model")
        command = ["predict", "model", "--data=rows.csv", "--set=log.batch_size=1000"]
        self.assert_ends_with(self.on(2, *command, status=1, before=closed).stderr, "rank 0: .*Broken pipe")

    def test_standard_input_is_refused_once(self) -> None:
        done = self.on(2, "eval", "graph.json", "--data=-", status=2)
        self.assert_ends_with(done.stderr, "rank 0: ranks cannot share standard input")
        self.assertEqual(done.stderr.count("usage:"), 1)

    def signal_rank_one(self, number: int) -> str:
        """Waits for a checkpoint first. Returns what the job said."""
        command = [str(WEFT), *ENDLESS, "--out=model", "--checkpoint-every=15", "--distributed"]
        with self.launch([*MPIRUN, "-np", "2", "sh", "-c", NOTE_PROCESS, "sh", *command]) as job:
            self.wait_until(job, (self.folder / "model/manifest.json").exists)
            os.kill(self.process_of(1), number)
            err = job.communicate(timeout=HANG_SECONDS)[1]
        self.assertEqual(job.returncode, 128 + number, err)
        return err

    def assert_resumes(self) -> None:
        steps = f"--steps={self.step('model') + 8}"
        self.assertEqual(json.loads(self.on(2, *ENDLESS, steps, "--out=model").stdout)["steps"], 8)
        self.on(2, *ENDLESS, steps, "--out=unbroken")
        self.assertEqual(self.weights("model"), self.weights("unbroken"))

    def test_a_signal_to_one_rank_stops_all_and_saves(self) -> None:
        err = self.signal_rank_one(signal.SIGTERM)
        self.assertEqual(err.count(f"stopped by SIGTERM after step {self.step('model')};"), 1, err)
        self.assertIn("saved as model", err)

    def test_ranks_killed_in_a_step_and_in_a_save_leave_a_checkpoint_to_resume(self) -> None:
        self.signal_rank_one(signal.SIGKILL)
        step, saved = self.step("model"), self.weights("model")
        command = [str(WEFT), *ENDLESS, "--out=model", f"--steps={step + 3}", "--distributed"]
        with self.launch([*MPIRUN, "-np", "2", sys.executable, "-c", DIE_IN_A_SAVE, *command]) as job:
            err = job.communicate(timeout=HANG_SECONDS)[1]
        self.assertEqual(job.returncode, 128 + signal.SIGKILL, err)
        self.assertIn("epoch", err)
        self.assertEqual((self.step("model"), self.weights("model")), (step, saved))
        self.assert_resumes()


class OwnCommunicator(JobTest):
    def test_each_half_of_a_job_trains_its_own_model(self) -> None:
        data = self.write("clicks.csv", clicks(600, 1))
        lines = sorted(self.run_job(4, [BUILD / "samples/communicator", DEEPFM, data]).stdout.splitlines())
        for line, rate in zip(lines, ("step.learning_rate=0.02", "step.learning_rate=0.1"), strict=True):
            said, loss = line.rsplit(" ", 1)
            self.assertEqual(said, f"{rate} on 2 ranks: loss")
            alone = self.weft_json("train", DEEPFM, "--data", data, "--no-save", "--set", rate)
            self.assertAlmostEqual(float(loss), alone["loss"], delta=1e-4)


class WithoutMpi(CommandTest):
    def test_the_missing_module_is_named(self) -> None:
        self.assert_fails(["eval", DEEPFM, "--distributed"], "cannot use MPI: there is no weft-mpi.so")

    def test_a_rank_can_be_planned_for(self) -> None:
        plans = [self.weft("check", DEEPFM, "--plan", *ranks).stdout for ranks in ([], ["--ranks=1"], ["--ranks=4"])]
        self.assertEqual(plans[0], plans[1])
        self.assertNotEqual(plans[0], plans[2])
        self.assert_fails(["check", DEEPFM, "--ranks=2"], "--ranks needs --plan", status=2)
