"""`weft run`. The conformance cases use it too."""

import struct

from harness import DEEPFM, CommandTest, clicks, node


class Run(CommandTest):
    def counter(self) -> str:
        """A graph whose `step` adds one to `w`."""
        return self.write_graph(
            node("w", "variable", init=0),
            node("loss", "neg", "w"),
            node("step", "sgd", "loss", learning_rate=1),
            both=["w", "step"],
        )

    def doubler(self) -> str:
        return self.write_graph(node("x", "placeholder", shape=[-1]), node("y", "add", "x", "x"))

    def reader(self) -> str:
        return self.write_graph(
            node("in", "read", format="csv", columns=[{"name": "n", "type": "int64"}], batch_size=2)
        )

    def test_runs_share_state_and_repeat_in_order(self) -> None:
        self.assertEqual(
            self.weft_lines("run", self.counter(), "step", "w", "step", "--repeat", "2"),
            [{"step": None}, {"w": 1}, {"step": None}, {"step": None}, {"w": 3}, {"step": None}],
        )

    def test_a_collection_is_spelled_out_with_each_key_once(self) -> None:
        text = self.weft("run", self.counter(), "w,@both").stdout
        self.assertRegex(text, r'^\{"w": 0(\.0)?, "step": null\}\n$')

    def test_out_saves_even_if_the_reader_leaves(self) -> None:
        self.weft_unread("run", self.counter(), "step", "--repeat", "7", "--out", "model")
        self.assertEqual(self.weft_lines("run", "model", "w"), [{"w": 7}])

    def test_a_closed_pipe_ends_it_quietly(self) -> None:
        self.assertEqual(self.weft_unread("run", self.counter(), "w", "--repeat", str(10**15)).stderr, "")

    def test_a_full_disk_is_a_failure_and_saves_nothing(self) -> None:
        with open("/dev/full", "wb") as full:
            self.weft("run", self.counter(), "step", "--out", "model", status=1, stdout=full)
        self.assertFalse((self.folder / "model").exists())

    def test_stops_when_the_source_ends(self) -> None:
        data = self.write("a.csv", "1\n2\n3\n")
        lines = self.weft_lines("run", self.reader(), "in:n", "--data", data, "--repeat", "100")
        self.assertEqual(lines, [{"in:n": [[1], [2]]}, {"in:n": [[3]]}])

    def test_fetches_may_follow_files(self) -> None:
        files = [self.write("a.csv", "1\n"), self.write("part-1", "2\n")]
        self.assertEqual(self.weft_lines("run", self.reader(), "--data", *files, "in:n"), [{"in:n": [[1], [2]]}])
        self.assert_fails(["run", self.reader(), "--data", "a.csv", "absent.csv", "in:n"], "absent.csv")

    def test_a_word_that_is_both_file_and_fetch_is_refused(self) -> None:
        files = [self.write("a.csv", clicks(50, 2)), self.write("loss", clicks(50, 2))]
        self.assert_fails(["run", DEEPFM, "auc", "--data", *files], '"loss" is both', status=2)

    def test_feeds_json_and_npy(self) -> None:
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }".ljust(117) + b"\n"
        content = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + struct.pack("<2f", 1.5, -2)
        (self.folder / "x.npy").write_bytes(content)
        for feed in ("x=[1.5, -2]", "x=x.npy"):
            self.assertEqual(self.weft_lines("run", self.doubler(), "y", f"--feed={feed}"), [{"y": [3, -4]}])

    def test_mock_inputs(self) -> None:
        graph = self.write_graph(node("x", "mock_dense", shape=[2, 3], value=2), node("y", "reduce_sum", "x"))
        self.assertEqual(self.weft_lines("run", graph, "y"), [{"y": 12}])

    def test_faults_come_before_the_first_run(self) -> None:
        self.assert_fails(["run", self.counter(), "w", "los"], '"los"', "loss")
        self.assert_fails(["run", self.counter(), "w", "@absent"], "absent")
        self.assert_fails(["run", self.counter(), "w,,step"], "empty name", status=2)
        self.assert_fails(["run", self.doubler(), "y", "--feed", "x=[1,"], "--feed x")
        self.assert_fails(["run", self.doubler(), "y", "--feed", "absent=1"], "absent")
