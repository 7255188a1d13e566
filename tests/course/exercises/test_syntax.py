"""A file that Python cannot parse gets a message that names the cause."""

import re

import pytest

from tests.course.harness import (
    ATTENTION,
    SPLIT,
    edited,
    grade_attention,
)


def test_a_merge_conflict_is_called_one():
    conflict = f"<<<<<<< HEAD\n{SPLIT}=======\n    raise NotImplementedError\n>>>>>>> d913bd7\n"
    _, screen = grade_attention(edited(ATTENTION, (SPLIT, conflict)))
    assert " ".join(screen.split()).count("merge conflict") == 1
    assert "indent" not in screen


@pytest.mark.parametrize("task", ["attention_loops", "causal_mask", "multi_head_attention"])
def test_an_unclosed_docstring_costs_only_its_own_task(task):
    source = re.sub(rf'(?s)(def {task}\(.*?""".*?)"""', r"\1", edited(ATTENTION), count=1)
    result, screen = grade_attention(source)
    assert result.tasks("failed") == [task]
    assert not result.problems
    assert '""" on this line is never closed' in " ".join(screen.split())
