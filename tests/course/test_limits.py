"""A learner's code cannot hang or flood the grader, and a damaged file is called what it is."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from minillm.course import watchdog
from minillm.course.catalog import read_course
from minillm.course.exercises import loading
from minillm.course.exercises.stubs import solution_files
from minillm.course.grading.results import Result, Verdict
from minillm.course.grading.state import parity_passed, remember_parity
from minillm.course.overview import overview
from tests.course.harness import COURSE, edited, grade_files, run_pytest

ATTENTION = COURSE.chapter("03")
SPLIT = "    return x.reshape(len(x), heads, -1).swapaxes(0, 1)\n"


def grade(source):
    result, screen = grade_files(ATTENTION, {"exercise.py": source}, "--repairs=0")
    assert len(screen.splitlines()) < 80
    return result, " ".join(screen.split())


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("while True:\n try:\n  while True: pass\n except: pass", "never ends"),
        ("while True: print(x.size, end=' ')", "never ends"),
        ("while True: print(x, file=__import__('sys').stderr)", "never ends"),
        ("while True: yield x", "never"),
        ("input()", "cannot wait for the keyboard"),
        ("import sys; sys.exit(0)", "must not end the program"),
        ("return np.empty((10**7, 10**7))", "gigabytes of memory"),
        ("rows = []; rows.append(rows); return rows", "is of type list"),
        ("return 10**10000", "a huge number"),
    ],
)
def test_only_the_task_at_fault_fails(body, told, monkeypatch):
    monkeypatch.setattr(watchdog, "CPU_SECONDS", 0.3)
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    result, screen = grade(edited(ATTENTION, (SPLIT, lines)))
    assert result.tasks("failed") == ["split_heads"]
    assert told in screen


def test_a_growing_list_is_stopped(monkeypatch):
    monkeypatch.setattr(watchdog, "MOST_BYTES", 100 << 20)
    body = "    rows = []\n    while True: rows.append(b'x' * 2000)\n"
    assert "memory" in grade(edited(ATTENTION, (SPLIT, body)))[1]


def test_endless_work_at_import_costs_no_task(monkeypatch):
    monkeypatch.setattr(loading, "IMPORT_SECONDS", 0.3)
    limit = sys.getrecursionlimit()
    work = "import sys; sys.setrecursionlimit(10**8)\nwhile True: print('a', end='')\n"
    result, screen = grade(edited(ATTENTION) + work)
    assert len(result.tasks("done")) == 7
    assert "never ends" in screen
    assert sys.getrecursionlimit() == limit


def test_the_time_limit_works_without_signals():
    def spin():
        with pytest.raises(watchdog.TookTooLong), watchdog.time_limit(0.2):
            while True:
                pass

    with ThreadPoolExecutor(1) as pool:
        pool.submit(spin).result(timeout=60)


def test_a_merge_conflict_is_called_one():
    conflict = f"<<<<<<< HEAD\n{SPLIT}=======\n    raise NotImplementedError\n>>>>>>> d913bd7\n"
    _, screen = grade(edited(ATTENTION, (SPLIT, conflict)))
    assert screen.count("merge conflict") == 1
    assert "indent" not in screen


@pytest.mark.parametrize("task", ["attention_loops", "causal_mask", "multi_head_attention"])
def test_an_unclosed_docstring_costs_only_its_own_task(task):
    source = re.sub(rf'(?s)(def {task}\(.*?""".*?)"""', r"\1", edited(ATTENTION), count=1)
    result, screen = grade(source)
    assert result.tasks("failed") == [task]
    assert not result.problems
    assert '""" on this line is never closed' in screen


def test_the_next_step_names_the_file_that_was_graded(course_folder):
    (course_folder.parent / "theirs.py").write_text(edited(ATTENTION, (SPLIT, "")), "utf-8")
    screen = run_pytest("chapters/03", "--exercise=../theirs.py", "--repairs=0").stdout
    assert "Next: split_heads, ../theirs.py:" in screen


def test_a_c_file_is_graded_as_c(course_folder, c_backend):
    source = solution_files(COURSE.chapter("16"))["exercise.c"]
    (course_folder / "theirs.c").write_text(source, "utf-8")
    run = run_pytest("chapters/16", "--exercise=theirs.c", "-k", "sum_lanes or call_matvec")
    assert "1 of 2 tasks done" in run.stdout
    assert "call_matvec: not started" in run.stdout
    assert "Python cannot read" not in run.stdout


def test_mine_before_a_chapters_folder_tests_that_chapter(course_folder):
    screen = run_pytest("--mine", "chapters/03").stdout
    assert "Testing your code in chapters/03/exercise.py" in screen
    assert "0 of 7 tasks done" in screen


def test_a_parity_test_is_asked_for_until_it_has_passed_on_this_code(course_folder):
    course = read_course(course_folder)
    results = {
        unit.number: Result(
            [
                Verdict(t.name, "done" if unit.phase == 1 else "not started", "", 1)
                for t in unit.tasks
            ],
            [],
        )
        for unit in course.units
        if unit.tasks
    }

    def asks():
        return any("Prove it" in text for text, _ in overview(course, results))

    remember_parity(course, 1, [course.chapter("03")])
    assert asks()
    remember_parity(course, 1, course.chapters)
    assert not asks()
    course.chapter("03").exercise.write_text("# changed", "utf-8")
    assert not parity_passed(course, 1)
