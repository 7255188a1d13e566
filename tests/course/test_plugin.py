"""The options that choose what pytest grades."""

from minillm.course.exercises.stubs import solution_files
from tests.course.harness import ATTENTION, COURSE, SPLIT, edited, grade_attention, run_pytest


def test_k_selects_one_task_exactly():
    result, _ = grade_attention(edited(ATTENTION), "-k", "attention")
    assert [verdict.task for verdict in result.verdicts] == ["attention"]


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
