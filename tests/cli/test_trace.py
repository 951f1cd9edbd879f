"""--trace, and its file against the rules of Chrome's Trace Event Format."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any

from harness import DEEPFM, CommandTest, clicks, node
from sample_data import read_graph, write_rows

Event = dict[str, Any]

FIELDS = {
    "M": {"args"},
    "X": {"dur", "cat", "args"},
    "s": {"cat", "id"},
    "f": {"cat", "id", "bp"},
    "C": {"args"},
    "i": {"s"},
}


def end(event: Event) -> Any:
    return event["ts"] + event["dur"]


class Trace:
    """Reads a trace as a viewer would, and fails where a viewer would drop or misplace an event."""

    def __init__(self, text: str) -> None:
        whole = json.loads(text, parse_float=Decimal)
        self.facts = whole["otherData"]
        self.events: dict[str, list[Event]] = defaultdict(list)
        for event in whole["traceEvents"]:
            assert set(event) == {"ph", "pid", "tid", "ts", "name"} | FIELDS[event["ph"]], event
            assert event["ts"] >= 0, event
            self.events[event["ph"]].append(event)
        self.groups = {e["pid"]: e["args"]["name"] for e in self.events["M"] if e["name"] == "process_name"}
        self.tracks = {
            (e["pid"], e["tid"]): (self.groups[e["pid"]], e["args"]["name"])
            for e in self.events["M"]
            if e["name"] == "thread_name"
        }
        self.slices = sorted(self.events["X"], key=lambda e: (e["ts"], -e["dur"]))
        self.on_track: dict[tuple[str, str], list[Event]] = defaultdict(list)
        for each in self.slices:
            self.on_track[self.track(each)].append(each)
        for slices in self.on_track.values():
            check_nesting(slices)
        self.arrows = self.bind_arrows()

    def track(self, event: Event) -> tuple[str, str]:
        return self.tracks[event["pid"], event["tid"]]

    def enclosing(self, event: Event) -> Event:
        return [each for each in self.on_track[self.track(event)] if each["ts"] <= event["ts"] <= end(each)][-1]

    def bind_arrows(self) -> list[tuple[Event, Event]]:
        starts = {event["id"]: event for event in self.events["s"]}
        assert sorted(event["id"] for event in self.events["f"]) == sorted(starts)
        assert len(starts) == len(self.events["s"])
        arrows = [(self.enclosing(starts[event["id"]]), self.enclosing(event)) for event in self.events["f"]]
        for maker, reader in arrows:
            assert end(maker) <= reader["ts"], (maker, reader)
            assert maker["args"]["step"] == reader["args"]["step"], (maker, reader)
        return arrows

    def counter(self, name: str, unit: str) -> list[tuple[str, int]]:
        return [(self.groups[e["pid"]], e["args"][unit]) for e in self.events["C"] if e["name"] == name]

    def rows_of_steps(self) -> list[int]:
        return [each["args"]["rows"] for each in self.slices if each["cat"] == "step"]


def check_nesting(slices: list[Event]) -> None:
    open_slices: list[Event] = []
    for each in slices:
        while open_slices and end(open_slices[-1]) <= each["ts"]:
            open_slices.pop()
        assert each["dur"] >= 0, each
        assert not open_slices or end(each) <= end(open_slices[-1]), (open_slices[-1], each)
        open_slices.append(each)


class Tracing(CommandTest):
    def trace(self, *args: str) -> Trace:
        self.printed = self.weft(*args, "--trace", "trace.json").stdout
        return Trace((self.folder / "trace.json").read_text(encoding="utf-8"))

    def counting(self) -> str:
        """Three batches of 2 rows, and one of 1."""
        return self.write_graph(node("n", "range", batch_size=2, stop=7), node("y", "add", "n", "n"))

    def test_training_has_tracks_phases_and_counters(self) -> None:
        data = self.write("train.csv", clicks(600, 1))
        machine = ["--threads", "4", "--topology", "numa:2 core:2 pu:1"]
        trace = self.trace("train", DEEPFM, "--data", data, "--no-save", *machine)
        self.assertEqual(
            set(trace.tracks.values()),
            {
                *(("weft", "caller"), ("weft", "source log")),
                *(("cpu:0", "worker 1"), ("cpu:1", "worker 2"), ("cpu:1", "worker 3")),
            },
        )
        self.assertEqual(trace.rows_of_steps(), [256, 256, 88])
        self.assertEqual(trace.facts, {"steps": 3, "cut": False})
        self.assertLessEqual({"ahead", "forward", "backward", "update"}, {each["cat"] for each in trace.slices})
        busy = trace.counter("(device)", "percent busy")
        self.assertEqual([device for device, _ in busy], ["cpu:0", "cpu:1"] * 3)
        self.assertGreater(sum(percent for _, percent in busy), 0)
        for name, unit in (("(step)", "rows a second"), ("(process)", "resident bytes"), ("log", "batches queued")):
            self.assertEqual(len(trace.counter(name, unit)), 3)

    def test_arrows_are_the_graphs_edges(self) -> None:
        graph = self.write_graph(
            node("x", "placeholder", shape=[-1]),
            node("a", "tanh", "x"),
            node("left/b", "exp", "a"),
            node("c", "mul", "a", "a"),
            node("y", "sub", "left/b", "c"),
        )
        trace = self.trace("run", graph, "y", "--feed", "x=[1, 2, 3]", "--repeat", "2", "--threads", "2")
        self.assertEqual(
            Counter((maker["name"], reader["name"]) for maker, reader in trace.arrows),
            dict.fromkeys([("a", "left/b"), ("a", "c"), ("left/b", "y"), ("c", "y")], 2),
        )
        last = next(each for each in trace.slices if each["name"] == "y")["args"]
        self.assertEqual((last["op"], last["outputs"], last["output_bytes"]), ("sub", ["float32 [3]"], 12))

    def test_each_verb_that_runs_is_traced_with_the_same_results(self) -> None:
        self.train(rows=40)
        for verb in (["eval"], ["predict"], ["peek"], ["run", "click"]):
            with self.subTest(verb[0]):
                args = [verb[0], "model", *verb[1:], "--data", "train.csv", "--json"]
                self.assertEqual(self.trace(*args).facts["steps"], 1)
                self.assertEqual(self.printed, self.weft(*args).stdout)
        self.assertEqual(self.trace("check", "model").slices, [])

    def test_a_profile_and_its_trace_hold_the_same_steps(self) -> None:
        trace = self.trace("profile", self.counting(), "y", "--warm-up", "1", "--json")
        self.assertEqual(trace.rows_of_steps(), [2, 2, 1])
        self.assertEqual(json.loads(self.printed)["steps"], 3)

    def test_a_table_with_several_lookups_is_profiled_and_traced(self) -> None:
        graph = self.write("din.json", json.dumps(read_graph("din", 32)))
        data = write_rows(self.folder, "din", 100)
        header, *rows = (line.split(",") for line in data.read_text(encoding="utf-8").splitlines())
        items = {item for row in rows for name in ("item", "history") for item in row[header.index(name)].split()}
        trace = self.trace("profile", graph, "--data", str(data), "--json")
        [table] = json.loads(self.printed)["tables"]
        self.assertEqual((table["name"], table["rows"], table["admissions"]), ("items", len(items), len(items)))
        self.assertEqual(sum(trace.rows_of_steps()), len(rows))
        self.assertLessEqual({"candidate", "history", "step"}, {each["name"] for each in trace.slices})
        trace = self.trace("train", graph, "--data", str(data), "--no-save")
        self.assertEqual(sum(trace.rows_of_steps()), len(rows))

    def test_steps_are_skipped_and_cut(self) -> None:
        run = ["run", self.counting(), "y", "--repeat", "9"]
        self.assertEqual(self.trace(*run, "--trace-skip", "2").rows_of_steps(), [2, 1])
        trace = self.trace(*run, "--trace-steps", "2")
        self.assertEqual((trace.facts, len(trace.events["i"])), ({"steps": 2, "cut": True}, 1))
        self.assertEqual(len(self.printed.splitlines()), 4)

    def test_a_pass_that_fits_is_left_out(self) -> None:
        graph = self.write_graph(
            node("n", "range", batch_size=2, stop=7),
            node("words", "vocabulary", "n", dtype="int64"),
            node("y", "table_size", "words"),
        )
        self.assertEqual(self.trace("run", graph, "y").facts["steps"], 1)

    def test_a_pipe_gets_one_whole_trace(self) -> None:
        done = self.weft("run", self.counting(), "y", "y", "--trace", "/dev/stderr")
        self.assertEqual(Trace(done.stderr).rows_of_steps(), [2, 2])

    def test_a_file_that_cannot_be_written_fails_before_any_run(self) -> None:
        run = ["run", self.counting(), "y", "--trace"]
        self.assert_fails([*run, "no/trace.json"], '"no/trace.json"', "No such file")
        self.assert_fails([*run, "/dev/full"], '"/dev/full"', "No space left")

    def test_inputs_and_models_are_not_spoiled(self) -> None:
        self.weft("run", self.counting(), "y", "--out", "model")
        (self.folder / "empty").mkdir()
        before = self.snapshot("model")
        run = ["run", "graph.json", "y"]
        self.assert_fails([*run, "--trace", "./graph.json"], "is an input", status=2)
        self.assert_fails([*run, "--trace", "model/trace.json"], "a model's folder", status=2)
        self.assert_fails([*run, "--trace", "new", "--out", "new"], "would both write", status=2)
        self.assert_fails([*run, "--trace-steps", "5"], "--trace-steps needs --trace", status=2)
        self.assert_fails([*run, "--trace", "empty/trace.json", "--out", "empty"], "a model's folder", status=2)
        self.assertEqual(self.snapshot("model"), before)
