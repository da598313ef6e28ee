"""Near copies."""

import re
from itertools import combinations

import pytest
from course_sites import STARTER
from helpers import TESTS, mousetrap_json, program_from
from hypothesis import given
from hypothesis import strategies as st
from mistakes import CORRECT

from libmp.assets import ASM
from libmp.classroom import copies
from libmp.classroom.copies import ALIKE, indexes_in
from libmp.grading.exports import write_csv
from libmp.grading.results import Result
from libmp.submissions.fingerprints import program_fingerprint, routine_fingerprints

HEAD = '%include "maze.def"\nsegment code\n'
MODEL = HEAD + (ASM / "model/mp4.asm").read_text()
LOOKING, ITERATIVE = ((TESTS / f"solutions/{name}.asm").read_text() for name in ("looking", "iterative"))


def find_copies(*arguments):
    return [list(indexes_in(found.works)) for found in copies.find_copies(*arguments)]


def renamed(source, **names):
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), source)


def disguised(source):
    source = renamed(source, cx="dx", dx="cx", cl="dl", dl="cl", ch="dh", dh="ch", je="jz", jne="jnz")
    source = renamed(source, Neighbour="look", Explore="dfs", peek="wall", steps="table", done="bye", out="fin")
    source = re.sub(r";.*", "; mine", source).replace(", 3", ", 0x03")
    source = re.sub(r"^[.\w]+:", r"\g<0>\n\n", source, flags=re.M)
    return source.replace("segment code", "segment code\npadding: times 300 db 7").replace("ret\n", "nop\nRET\n")


def test_a_class(write, tmp_path):
    helper, rest = MODEL.removeprefix(HEAD).split("; Adv: move")
    only_adv = HEAD + helper + ";" + rest.partition("; AutoAdv:")[0]
    files = {
        "ann": LOOKING,
        "ann2": disguised(LOOKING),
        "bo": CORRECT,
        "bo2": disguised(CORRECT.replace("mov bh, 0", "xor bh, bh")),
        "cy": ITERATIVE,
        "model2": disguised(HEAD + ";" + rest + helper),
        "short": only_adv,
        "short2": only_adv,
        "starter": STARTER,
        "starter2": STARTER,
    }
    for name, source in files.items():
        write(f"class/{name}/mp4.asm", source)
    results = mousetrap_json("grade", tmp_path / "class")
    assert {result["submission"]: result["similar"] for result in results if result["similar"]} == {
        "ann": ["ann2"], "ann2": ["ann"], "bo": ["bo2"], "bo2": ["bo"], "model2": ["model"]
    }  # fmt: skip
    assert [result["score"] for result in results] == [50] * 6 + [15, 15, 0, 0]
    assert not any(result["review"] for result in results)


def test_the_csv_names_the_first_twenty(tmp_path):
    write_csv([Result("ann", {}, similar=[f"s{number}" for number in range(23)])], tmp_path / "grades.csv")
    assert "s19, and 3 more" in (tmp_path / "grades.csv").read_text()


@pytest.mark.parametrize("source", [MODEL, LOOKING, ITERATIVE, CORRECT], ids=len)
def test_a_disguise_leaves_the_fingerprint_as_it_was(source):
    one, other = (
        routine_fingerprints(
            program_from(text.replace("..start", "main") + "\n..start: ret"), ["Adv", "AutoAdv", "AutoSolve"]
        )
        for text in (source, disguised(source))
    )
    assert one == other and all(one.values())


def test_what_the_decoder_does_not_know_is_passed_in_one_step():
    source = "org 100h\nF: mov si, table\nfld dword [table]\nadd ax, [si + {}]\ninc si\nret\n{}\ntable: dd 0"
    first, moved, changed = (
        routine_fingerprints(program_from(source.format(*blanks)), ["F"])["F"]
        for blanks in [(2, ""), (2, "db 0"), (4, "")]
    )
    assert len(first) == 2 and first == moved != changed


def test_starter_code_does_not_count():
    fingerprint = program_fingerprint(program_from(STARTER))
    works = [{"program": fingerprint | {1}}, {"program": fingerprint | {2}}]
    assert find_copies(works) == [[1], [0]]
    assert find_copies(works, fingerprint) == [[], []]


def test_one_long_routine_or_two_of_middling_length():
    short, middling, long = (frozenset(range(size)) for size in (5, 12, 30))
    assert find_copies([dict.fromkeys("ABCDEF", short)] * 2) == [[], []]
    assert find_copies([{"A": middling}] * 2) == [[], []]
    assert find_copies([{"A": middling, "B": middling}] * 2) == find_copies([{"A": long}] * 2) == [[1], [0]]
    assert find_copies([{"A": long}, {"B": long}]) == [[], []]


@given(st.lists(st.frozensets(st.integers(0, 39), max_size=12), max_size=8))
def test_the_search_finds_what_comparing_every_pair_does(changes):
    fingerprints = [frozenset(range(32)) ^ change for change in changes]
    expected = [[] for _ in fingerprints]
    for (one, first), (other, second) in combinations(enumerate(fingerprints), 2):
        if len(first & second) >= ALIKE * max(len(first), len(second)):
            expected[one].append(other)
            expected[other].append(one)
    assert find_copies([{"A": fingerprint} for fingerprint in fingerprints]) == expected
