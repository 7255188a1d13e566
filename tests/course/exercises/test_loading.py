"""Loading an exercise, whatever the learner has changed around the tasks."""

import codecs

import pytest

from tests.course.harness import (
    ATTENTION,
    COURSE,
    edited,
    grade_attention,
    grade_files,
)


def test_importing_the_finished_task_is_no_solution():
    result, _ = grade_attention(edited(ATTENTION) + "from minillm.attention import causal_mask\n")
    assert result.tasks("failed") == ["causal_mask"]


def test_a_failing_line_outside_the_tasks_does_not_hide_them():
    result, screen = grade_attention(
        edited(ATTENTION, ("import math\n", "import math\nimport nothing_x\n"))
    )
    assert len(result.tasks("done")) == 7
    assert "No module named 'nothing_x'" in screen


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_exercise_saved_on_windows(encoding):
    result, _ = grade_attention(codecs.encode(edited(ATTENTION).replace("\n", "\r\n"), encoding))
    assert len(result.tasks("done")) == 7


def test_a_future_import_holds_for_the_whole_file():
    future = ("import math\n", "from __future__ import annotations\nimport math\n")
    result, _ = grade_attention(edited(ATTENTION, future) + "def helper(x: Later): pass\n")
    assert not result.problems


def test_a_task_may_use_a_property_and_a_constant_added_to_its_class():
    cache = COURSE.chapter("09")
    added = (
        "    EMPTY = {}\n"
        "    @property\n"
        "    def held(self): return self.length + self.EMPTY\n"
        "    def truncate(self, length): self.length = min(self.held, length)\n"
        "    def fork("
    )
    for empty, failed in ((1, ["truncate"]), (0, [])):  # the second load replaces the first's
        source = edited(cache, ("    def fork(", added.format(empty)))
        result, _ = grade_files(cache, {"exercise.py": source}, "-k", "truncate")
        assert result.tasks("failed") == failed


def test_a_class_whose_name_is_reused_is_reported():
    cache = COURSE.chapter("09")
    result, _ = grade_files(cache, {"exercise.py": edited(cache) + "CachedContext = 3\n"})
    assert result.tasks("failed") == ["attend"]
