"""`weft inspect`."""

from __future__ import annotations

import ast
import random
import struct
from typing import Any

from harness import CommandTest, node

COLUMNS = [
    {"name": "words", "from": ["word", "other"], "type": "token", "namespace": "shared"},
    {"name": "code", "type": "token", "integers": True},
    {"name": "again", "from": "other", "type": "token"},
]
NODES = [
    node("data", "read", files="rows.csv", columns=COLUMNS),
    node("hashed", "embedding_table", dim=2),
    node("array", "embedding_table", dim=2, rows=3),
    node("w", "variable", init=[[1, 2, 3], [4, 5, 6]]),
    node("bias", "variable"),
    node("colors", "vocabulary", tokens=["red", "green"]),
    node("a", "embedding", "hashed", "data:words"),
    node("b", "embedding", "hashed", "data:code"),
    node("sum_a", "reduce_sum", "a"),
    node("sum_b", "reduce_sum", "b"),
    node("loss", "add", "sum_a", "sum_b"),
    node("step", "adagrad", "loss", learning_rate=0.1),
]


class Inspect(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("rows.csv", "word,other,code\ncat,dog,3\ndog,eel,3.0\n")
        self.weft("train", self.write_graph(*NODES, train=["step"]), "--seed=5", "--out=model")

    def rows(self, model: str, table: str, *flags: str) -> list[Any]:
        return [line["row"] for line in self.weft_lines("inspect", model, table, "--json", *flags)]

    def export(self, model: str, name: str, path: str) -> bytes:
        self.weft("inspect", model, name, "--export", path)
        return (self.folder / path).read_bytes()

    def read_npy(self, path: str) -> tuple[str, tuple[int, ...], bytes]:
        data = (self.folder / path).read_bytes()
        self.assertEqual(data[:8], b"\x93NUMPY\x01\x00")
        start = 10 + int.from_bytes(data[8:10], "little")
        self.assertEqual(start % 64, 0)
        header = ast.literal_eval(data[10:start].decode())
        return header["descr"], header["shape"], data[start:]

    def test_lists_the_state_with_its_sizes(self) -> None:
        model = self.weft_json("inspect", "model")
        self.assertEqual((model["step"], model["seed"]), (1, 5))
        sizes = {name: (s["shape"], s["bytes"], s["optimizer_bytes"]) for name, s in model["state"].items()}
        expected = {
            "hashed": ([4, 2], 4 * (8 + 8), 4 * 8),
            "array": ([3, 2], 24, 0),
            "w": ([2, 3], 24, 0),
            "bias": ([], 4, 0),
            "colors": ([3], len("redgreen") + 2 * 8, 0),
        }
        self.assertEqual(sizes, expected)
        text = self.weft("inspect", "model").stdout
        self.assertRegex(text, r"(?m)^hashed +embedding_table +\[4, 2\] +64 +32$")
        self.assertRegex(text, r"(?m)^total +140 +32$")

    def test_shows_a_variable(self) -> None:
        self.assertEqual(self.weft("inspect", "model", "w").stdout, "[1.0, 2.0, 3.0]\n[4.0, 5.0, 6.0]\n")
        self.assertEqual(self.weft_json("inspect", "model", "w"), [[1, 2, 3], [4, 5, 6]])
        self.assertEqual(self.weft_json("inspect", "model", "bias"), 0)

    def test_finds_the_rows_that_the_graph_reads(self) -> None:
        (read,) = self.weft_lines("run", "model", "a,b", "--data", "rows.csv")
        found = self.rows("model", "hashed", "--token", "word=cat", "word=eel", "words:other=dog", "code=3.0", "word=3")
        self.assertEqual(found, [read["a"][0][0], read["a"][1][1], read["a"][0][1], read["b"][0], None])
        first = self.weft_lines("inspect", "model", "hashed", "--rows=2", "--json")
        self.assertEqual(
            self.rows("model", "hashed", "--id", *(str(r["id"]) for r in first)), [r["row"] for r in first]
        )
        self.assertEqual(len(first), 2)
        self.assertEqual(self.weft("inspect", "model", "hashed", "--id", "12").stdout, "12  has no row\n")
        self.assertEqual([row is None for row in self.rows("model", "array", "--id", "2", "3")], [False, True])

    def test_exports_import_exactly(self) -> None:
        generator = random.Random(1)
        # Bit patterns of every size, with a subnormal and -0, for more rows than one piece holds.
        patterns = [1, 1 << 31] + [generator.getrandbits(32) & ~(1 << 23) for _ in range(59998)]
        values = struct.unpack("60000f", struct.pack("60000I", *patterns))
        ids = [2**64 - 1 - i for i in range(30000)]
        text = "".join(f"{key}\t{values[2 * i]!r}\t{values[2 * i + 1]!r}\n" for i, key in enumerate(ids))
        self.weft("inspect", "graph.json", "hashed", "--import", self.write("in.tsv", text), "--out=full")
        for path in ("out.tsv", "out.npy"):
            self.export("full", "hashed", path)
            self.weft("inspect", "graph.json", "hashed", "--import", path, "--out=copy")
            self.export("copy", "hashed", "copy.npy")
            (kind, shape, data), (id_kind, id_shape, id_data) = map(self.read_npy, ("copy.npy", "copy.ids.npy"))
            self.assertEqual((kind, shape, id_kind, id_shape), ("<f4", (30000, 2), "<u8", (30000,)))
            got = dict(zip(struct.unpack("30000Q", id_data), struct.iter_unpack("2I", data)))
            self.assertTrue(got == dict(zip(ids, zip(patterns[::2], patterns[1::2]))))

    def test_rows_are_not_left_without_their_ids(self) -> None:
        (self.folder / "out.ids.npy").mkdir()
        self.assert_fails(["inspect", "graph.json", "hashed", "--export", "out.npy"], "cannot create out.ids.npy")
        self.assertFalse((self.folder / "out.npy").exists())

    def test_moves_arrays_and_variables(self) -> None:
        for name, shape in (("array", (3, 2)), ("w", (2, 3)), ("bias", ())):
            row = "\t9.5" * (shape[1] if shape else 1)
            self.weft("inspect", "model", name, "--import", self.write("in.tsv", f"0{row}\n"), "--out=changed")
            old, new = (self.export(model, name, "x.tsv").decode().splitlines() for model in ("model", "changed"))
            self.assertEqual(new, [f"0{row}", *old[1:]])
            exported = self.export("changed", name, "x.npy")
            self.assertEqual(self.read_npy("x.npy")[1], shape)
            self.weft("inspect", "graph.json", name, "--import=x.npy", "--out=copy")
            self.assertEqual(self.export("copy", name, "y.npy"), exported)
        self.assertEqual(list(self.folder.glob("*.ids.npy")), [])

    def test_imports_vectors_by_token(self) -> None:
        path = self.write("vectors.txt", "cat 1 2 \r\n\nsea cow\t3\t4")
        done = self.weft_json("inspect", "model", "hashed", "--import", path, "--field=word", "--out=model")
        self.assertEqual(done, {"rows": 2})
        self.write("new.csv", "word,other,code\ncat,sea cow,3\n")
        self.assertEqual(self.weft_lines("run", "model", "a", "--data=new.csv"), [{"a": [[[1, 2], [3, 4]]]}])
        self.assertEqual(self.weft_json("inspect", "model")["state"]["hashed"]["shape"], [5, 2])

    def test_moves_rows_with_128_bit_ids(self) -> None:
        graph = self.write_graph(node("wide", "embedding_table", dim=1, key="id128"))
        text = f"1:2\t0.5\n{2**64 - 1}:2\t1.5\n"
        self.weft("inspect", graph, "wide", "--import", self.write("in.tsv", text), "--out=first")
        self.export("first", "wide", "x.npy")
        self.assertEqual(self.read_npy("x.ids.npy")[1], (2, 2))
        self.weft("inspect", graph, "wide", "--import=x.npy", "--out=second")
        self.assertEqual(self.export("second", "wide", "x.tsv").decode(), text)
        self.assertEqual(
            self.weft("inspect", "second", "wide", "--id", "1:2", "2:1").stdout, "1:2  [0.5]\n2:1  has no row\n"
        )
        self.assert_fails(["inspect", "second", "wide", "--id=1"], "id128")

    def test_a_bad_file_changes_nothing(self) -> None:
        before = self.snapshot("model")
        for name, line, cause in (
            ("hashed", "2\t1", "a row has 2 values, but this line has 1"),
            ("hashed", "2\t1\t2\t3", "a row has 2 values, but this line has 3"),
            ("hashed", "1\t3\t4", "the id is repeated from line 1"),
            ("hashed", "2\tnan\t4", 'expected a finite number, got "nan"'),
            ("hashed", "2\t1e39\t4", "expected a finite number"),
            ("hashed", "cat\t3\t4", 'expected an id, got "cat"'),
            ("array", "3\t3\t4", "there is no row 3"),
        ):
            path = self.write("bad.tsv", f"1\t1\t2\n\n{line}\n")
            self.assert_fails(["inspect", "model", name, "--import", path, "--out=model"], f"bad.tsv:3: {cause}")
        self.export("model", "w", "w.npy")
        self.assert_fails(["inspect", "model", "array", "--import=w.npy", "--out=model"], "w.npy", "[3, 2]", "[2, 3]")
        self.assert_fails(["inspect", "model", "hashed", "--import=w.npy", "--out=model"], "w.ids.npy")
        self.assertEqual(self.snapshot("model"), before)

    def test_explains_wrong_requests(self) -> None:
        for words, text, status in (
            ("hashd", 'did you mean "hashed"', 1),
            ("loss", "is not a variable", 1),
            ("hashed --token wird=cat", 'did you mean "word"', 1),
            ("hashed --token other=cat", "COLUMN:FIELD", 1),
            ("hashed --token word=", "reads it as missing", 1),
            ("hashed --export x.csv", "must end in .npy or .tsv", 1),
            ("hashed --export absent/x.tsv", "cannot create absent/x.tsv", 1),
            ("hashed --token cat", "FIELD=TEXT", 2),
            ("hashed --id 1x", '"1x"', 2),
            ("hashed --import x.tsv", "needs --out", 2),
            ("hashed --field word", "needs --import", 2),
            ("hashed --id 1 --export x.tsv", "only one of", 2),
            ("--id 1", "needs the NAME", 2),
        ):
            with self.subTest(words):
                self.assert_fails(["inspect", "model", *words.split()], text, status=status)
