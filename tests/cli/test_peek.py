"""`weft peek`."""

from harness import DEEPFM, CommandTest, clicks, node

COLUMNS = [
    {"name": "y", "type": "float32"},
    {"name": "pair", "type": "int64", "from": ["a", "b"]},
    {"name": "bag", "type": "id", "split": ";"},
    {"name": "note", "type": "string"},
]
ROWS = "y,a,b,bag,note\n1,2,3,7;8,hi\n0.5,4,5,,\x1b[2J\u009b\n"


class Peek(CommandTest):
    def command(self, rows: str = ROWS) -> list[str]:
        graph = self.write_graph(
            node("in", "read", columns=COLUMNS),
            node("minus", "neg", "in:y"),
            node("w", "variable", init=[1]),
            node("step", "sgd", "loss", learning_rate=1),
            node("loss", "reduce_sum", "w"),
        )
        return ["peek", graph, "--data", self.write("rows.csv", rows)]

    def test_text_has_no_control_characters(self) -> None:
        self.assertEqual(
            self.weft(*self.command()).stdout.splitlines(),
            [
                "row 1",
                '  in:$records  string       "1,2,3,7;8,hi"',
                "  in:y         float32 [1]  1.0",
                "  in:pair      int64 [2]    2 3",
                "  in:bag       id bag       {7 8}",
                '  in:note      string [1]   "hi"',
                "",
                "row 2",
                r'  in:$records  string       "0.5,4,5,,\u001b[2J\u009b"',
                "  in:y         float32 [1]  0.5",
                "  in:pair      int64 [2]    4 5",
                "  in:bag       id bag       {}",
                r'  in:note      string [1]   "\u001b[2J\u009b"',
            ],
        )

    def test_json(self) -> None:
        first, second = self.weft_lines(*self.command(), "--json")
        self.assertEqual(first["in:bag"], {"values": [[7, 8]], "weights": [[1, 1]]})
        self.assertEqual((second["in:pair"], second["in:bag"]["values"]), ([4, 5], [[]]))

    def test_weights(self) -> None:
        source = node("in", "read", format="libsvm", columns=[{"name": "x", "type": "id", "from": "$features"}])
        text = self.weft("peek", self.write_graph(source), "--data", "-", stdin="1 9:2\n0 3:0.5 4:1\n").stdout
        self.assertIn("{3*0.5 4}", text)

    def test_named_outputs(self) -> None:
        self.assertEqual(
            self.weft_lines(*self.command(), "minus", "--rows=1", "--json"),
            [{"in:$records": "1,2,3,7;8,hi", "minus": [-1]}],
        )
        self.assert_fails([*self.command(), "step"], '"step"', "by row")
        self.assert_fails([*self.command(), "minsu"], '"minus"')

    def test_rows_past_those_shown_are_not_read(self) -> None:
        data = self.write("a.csv", clicks(40, 1) + "1,1,cheap,u0,ad0,site0,phone\n")
        self.assertEqual(len(self.weft_lines("peek", DEEPFM, "--data", data, "--json")), 5)
        self.assertEqual(len(self.weft_lines("peek", DEEPFM, "--data", data, "--json", "--rows", "40")), 40)

    def test_a_model_and_a_file_without_the_label(self) -> None:
        self.train(rows=300)
        rows = [row.partition(",")[2] + "\n" for row in clicks(20, 2).splitlines()]
        for text in ("".join(rows), "".join(rows[1:])):
            done = self.weft("peek", "model", "--data", self.write("new.csv", text))
            self.assertIn("log:clicked is left out", done.stderr)
            self.assertEqual([done.stdout.count(f"log:{name} ") for name in ("clicked", "tokens")], [0, 5])

    def test_a_source_that_reads_no_file(self) -> None:
        graph = self.write_graph(node("n", "range", stop=9, batch_size=2))
        self.assertEqual(self.weft_lines("peek", graph, "n", "--rows=3", "--json"), [{"n": 0}, {"n": 1}, {"n": 2}])
        self.assert_fails(["peek", graph], "name the outputs")

    def test_shared_columns_show_in_each_row_of_their_group(self) -> None:
        columns = [{"name": "age", "type": "int64", "shared": True}, {"name": "ad", "type": "int64"}]
        graph = self.write_graph(node("in", "read", group_by="user", columns=columns))
        command = ["peek", graph, "--data", self.write("a.csv", "user,age,ad\nu,30,1\nu,30,2\nv,41,3\n")]
        for named in ([], ["in:age"]):
            rows = self.weft_lines(*command, *named, "--json")
            self.assertEqual([row["in:age"] for row in rows], [[30], [30], [41]])
        self.assertRegex(self.weft(*command).stdout, r"(?s)row 2.*in:age[^\n]* 30\n.*row 3.*in:age[^\n]* 41\n")

    def test_unreadable_data(self) -> None:
        self.assert_fails(self.command(ROWS + "1,2\n"), "rows.csv:4")
        self.assert_fails(self.command(""), "no rows")
