"""What the manual links to and names is there. test_manual_examples.py runs its examples."""

from __future__ import annotations

import ast
import functools
import json
import re
import subprocess
import unittest

from harness import ROOT, WEFT, CommandTest
from manual_pages import Page, blocks, pages, same_output

SOURCE_FOLDERS = "api|backends|base|bench|cli|graph|io|ops|report|runtime|samples|scripts|tests"


@functools.cache
def flags_of(verb: str) -> set[str]:
    """Empty if there is no such verb."""
    text = subprocess.run([WEFT, verb, "--help"], capture_output=True, text=True, check=False).stdout
    return set(re.findall(r"(?m)^  (--[\w-]+)", text))


def unknown_words(commands: str) -> list[str]:
    """The verbs and flags that `weft` is given there, and does not have."""
    bare = re.sub(r"'[^']*'| #.*|\\\n", " ", commands)
    unknown = []
    for verb, rest in re.findall(r"(?m)(?:^| |(?:^|=\S+ )build/)weft ([a-z]+)([^|;&\n]*)", bare):
        unknown += [flag for flag in re.findall(r" (--[\w-]+)", rest) if flag not in flags_of(verb)]
        unknown += [] if flags_of(verb) else [verb]
    return unknown


@functools.cache
def built_files() -> set[str]:
    """Among the other words of the build's lists."""
    lists = (path for folder in SOURCE_FOLDERS.split("|") for path in (ROOT / folder).rglob("*.am"))
    return {word for path in lists for word in path.read_text(encoding="utf-8").split()}


def names_a_file(path: str) -> bool:
    return path in built_files() or any(ROOT.glob(path.rstrip("/")))


class Manual(CommandTest):
    def test_links_lead_to_files_and_headings(self) -> None:
        for page in pages():
            for link in (link for link in page.links() if "://" not in link):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = (page.path.parent / path).resolve() if path else page.path
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in Page(target).anchors())

    def test_the_readme_lists_every_page(self) -> None:
        readme, *others = pages()
        self.assertEqual([page.name for page in others if page.name not in readme.links()], [])

    def test_every_block_is_of_a_kind_that_is_tested_or_says_why_not(self) -> None:
        for page in pages():
            self.assertNotIn("```", page.prose, f"{page.name} has a block that is not closed")
            for block in (block for block in page.blocks if block.is_run and not block.file):
                with self.subTest(block.place):
                    self.assertIn(block.language, ["sh", "console", "c", "json", ""])
                    if not block.language:
                        self.assertNotRegex(
                            block.text, r"(?m)^(\$ |weft |build/|scripts/)", "commands need sh or console"
                        )

    def test_code_that_is_not_run_is_well_formed(self) -> None:
        for block in blocks("python"):
            ast.parse(block.text, block.place)
        for block in (block for block in blocks("sh", "console") if not block.is_run):
            script = "\n".join(command.text for command in block.commands())
            done = subprocess.run(["bash", "-n"], input=script, capture_output=True, text=True, check=False)
            self.assertEqual(done.stderr, "", block.place)

    def test_verbs_and_flags_exist(self) -> None:
        for page in pages():
            commands = [command.text for block in page.blocks for command in block.commands()]
            self.assertEqual(unknown_words("\n".join(commands + page.code_spans())), [], page.name)

    def test_files_of_the_project_exist(self) -> None:
        files = {path.name for folder in SOURCE_FOLDERS.split("|") for path in (ROOT / folder).rglob("*")}
        for page in pages():
            text = "\n".join([block.text for block in page.blocks if block.language == "sh"] + page.code_spans())
            paths = re.findall(rf"(?m)(?:^| )(?:build/)?((?:{SOURCE_FOLDERS})/[\w./*-]+)", text)
            sources = [span for span in page.code_spans() if re.fullmatch(r"\w+\.(c|h|cu|cuh)", span)]
            own = {block.file for block in page.blocks}
            missing = {path for path in paths if not names_a_file(path)} | (set(sources) - files)
            self.assertEqual(missing - own, set(), page.name)

    def test_names_of_the_c_api_exist(self) -> None:
        declared = set(re.findall(r"\bweft_\w+", (ROOT / "api/weft.h").read_text(encoding="utf-8")))
        json_keys = {"weft_model", "weft_profile_comparison"}
        for page in pages():
            named = {span for span in page.code_spans() if re.fullmatch(r"weft_\w*[a-z]", span)}
            self.assertEqual(named - declared - json_keys, set(), page.name)

    def test_the_names_for_people_from_other_systems_exist(self) -> None:
        ops = {op["name"]: {each["name"]: each for each in op["attributes"]} for op in self.weft_json("ops")}
        page = Page(ROOT / "docs/migrating.md")
        cells = re.findall(r"(?m)^\| .*? \| (.*?) \|", page.prose)
        claims = [claim for cell in cells for claim in re.findall(r"`(\w+)`(?! \[?column)((?::(?: `.*?`,?)+)?)", cell)]
        self.assertGreater(len(claims), 50)
        for op, attributes in (claim for claim in claims if claim[0] != "device"):
            self.assertIn(op, ops)
            for name, value in re.findall(r'`"?(\w+)"?(?:: (.*?))?`', attributes):
                self.assertIn(name, ops[op])
                self.assertTrue(not value or json.loads(value) in ops[op][name]["choices"], value)


class ManualCheckers(unittest.TestCase):
    def test_a_wrong_verb_or_flag_is_found(self) -> None:
        commands = "srun --mpi=pmix weft train g --pipe 'a --b' \\\n --epoch 2 | head --lines 1\nbuild/weft trian"
        self.assertEqual(unknown_words(commands), ["--epoch", "trian"])

    def test_output_is_compared_but_for_dots_and_last_digits(self) -> None:
        shown = ["auc 0.7129 ... rows/s", "...", "done"]
        self.assertTrue(same_output(shown, ["auc  0.7131  5k rows/s", "a", "b", "done"]))
        self.assertFalse(same_output(shown, ["auc 0.65 5k rows/s", "done"]))
        self.assertFalse(same_output(shown, ["auc 0.7129 5k rows/s", "done", "more"]))
        self.assertFalse(same_output(shown, ["auc 0.7129 rows/s", "done"]))
