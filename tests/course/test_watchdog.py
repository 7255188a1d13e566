"""A learner's code cannot hang or flood the grader."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from minillm.course import watchdog
from minillm.course.exercises import loading
from tests.course.harness import ATTENTION, SPLIT, edited, grade_attention


def grade(source):
    result, screen = grade_attention(source)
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
