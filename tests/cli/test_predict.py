"""`weft predict`."""

import csv
import io

from harness import CommandTest, Node, clicks, node

COLUMNS = [
    {"name": "n", "type": "int64"},
    {"name": "pair", "type": "float32", "from": ["a", "b"]},
    {"name": "text", "type": "string"},
    {"name": "bag", "type": "token", "from": "text"},
]
ROWS = 'n,a,b,text\n-9007199254740993,0.1,2,plain\n2,3,-4.5,"a,""b""\nc"\n3,0,0,\n'


class Predict(CommandTest):
    def command(self, outputs: list[str], *nodes: Node, rows: str = ROWS) -> list[str]:
        source = node("in", "read", format="csv", columns=COLUMNS, batch_size=2)
        return ["predict", self.write_graph(source, *nodes, predict=outputs), "--data", self.write("rows.csv", rows)]

    def test_scores_every_row_in_order_with_or_without_its_label(self) -> None:
        self.train()
        header, *rows = clicks(600, 2).splitlines()
        unlabelled = "".join(row.partition(",")[2] + "\n" for row in [header, *reversed(rows)])
        title, *scores = self.weft("predict", "model", "--data", "-", stdin=clicks(600, 2)).stdout.splitlines()
        backwards = self.weft("predict", "model", "--data", "-", stdin=unlabelled).stdout.splitlines()
        self.assertEqual((title, len(scores)), ("click", 600))
        self.assertGreater(len(set(scores)), 500)
        self.assertEqual(backwards, [title, *reversed(scores)])

    def test_csv(self) -> None:
        text = self.weft(*self.command(["in:n", "in:pair", "in:text"])).stdout
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        self.assertEqual(header, ["in:n", "in:pair_0", "in:pair_1", "in:text"])
        self.assertEqual(
            [(int(n), float(a), float(b), words) for n, a, b, words in rows],
            [(-9007199254740993, 0.1, 2, "plain"), (2, 3, -4.5, 'a,"b"\nc'), (3, 0, 0, "")],
        )

    def test_csv_of_narrow_integers_and_wide_ids(self) -> None:
        nodes = [
            node("narrow", "cast", "in:n", dtype="int32"),
            node("ids", "cast", "in:pair", dtype="id"),
            node("wide", "by_field", "ids"),
        ]
        text = self.weft(*self.command(["narrow", "wide"], *nodes, rows=f"n,a,b,text\n{-(2**31)},2,3,x\n")).stdout
        self.assertEqual(list(csv.reader(text.splitlines()))[1], [str(-(2**31)), "[0,2]", "[1,3]"])

    def test_long_runs_of_blank_lines_lose_no_row(self) -> None:
        rows = "n,a,b,text\n" + "".join(f"{n},2,3,x" + "\n" * 20_001 for n in range(5))
        self.assertEqual(self.weft(*self.command(["in:n"], rows=rows)).stdout.split(), ["in:n", *"01234"])

    def test_keys_pass_through(self) -> None:
        columns = [{"name": "key", "type": "id", "split": ";"}, {"name": "name", "type": "string"}]
        command = ["predict", self.write_graph(node("in", "read", columns=columns), predict=["in:key", "in:name"])]
        data = self.write("keys.csv", f"key,name\n{2**64 - 1},007\n,b\n")
        self.assertEqual(self.weft(*command, "--data", data).stdout, f'in:key,in:name\n{2**64 - 1},007\n"",b\n')
        self.assertEqual(
            self.weft_lines(*command, "--data", data, "--json"),
            [{"in:key": 2**64 - 1, "in:name": "007"}, {"in:key": None, "in:name": "b"}],
        )
        self.assert_fails([*command, "--data", self.write("two.csv", "key,name\n1;2,a\n")], '"in:key"', "2 entries")

    def test_an_empty_string_is_not_a_blank_line(self) -> None:
        self.assertTrue(self.weft(*self.command(["in:text"])).stdout.endswith('\n""\n'))

    def test_json_lines(self) -> None:
        ratio = node("ratio", "div", "sum", "sum")
        total = node("sum", "reduce_sum", "in:pair", axis=1)
        self.assertEqual(
            self.weft_lines(*self.command(["in:n", "in:pair", "in:text", "ratio"], total, ratio), "--json"),
            [
                {"in:n": -9007199254740993, "in:pair": [0.1, 2], "in:text": "plain", "ratio": 1},
                {"in:n": 2, "in:pair": [3, -4.5], "in:text": 'a,"b"\nc', "ratio": 1},
                {"in:n": 3, "in:pair": [0, 0], "in:text": "", "ratio": None},
            ],
        )

    def test_output_longer_than_the_buffer(self) -> None:
        texts = [f"{i}" + "x" * 30000 for i in range(5)]
        rows = "n,a,b,text\n" + "".join(f"1,2,3,{text}\n" for text in texts)
        self.assertEqual(self.weft(*self.command(["in:text"], rows=rows)).stdout.split(), ["in:text", *texts])

    def test_no_rows_give_only_the_header(self) -> None:
        self.assertEqual(self.weft(*self.command(["in:pair"], rows="")).stdout, "in:pair_0,in:pair_1\n")

    def test_outputs_must_have_a_row_for_each_row(self) -> None:
        self.assert_fails(self.command(["y"], node("y", "reduce_sum", "in:pair")), '"y"', "one row for each")
        self.assert_fails(self.command(["y"], node("y", "constant", value=[1, 2])), '"y"', "one row for each")
        self.assert_fails(self.command(["y"], node("y", "reshape", "in:pair", shape=[-1])), '"y"', "4 rows for 2")
        self.assert_fails(self.command([]), "predict", "empty")

    def test_a_closed_pipe_ends_it_quietly(self) -> None:
        self.train()
        self.assertEqual(self.weft_unread("predict", "model", "--data", "train.csv").stderr, "")

    def test_a_full_disk_is_a_failure(self) -> None:
        with open("/dev/full", "wb") as full:
            done = self.weft(*self.command(["in:n"]), status=1, stdout=full)
        self.assertIn("No space left", done.stderr)
