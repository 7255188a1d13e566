"""What demos, hints and `minillm progress` tell a learner to do next, and how it is laid out."""

import ast
import re
import sys

import pytest

from minillm.cli.main import main
from minillm.course.catalog import find_course
from minillm.course.demo import after_demo
from minillm.course.grading.results import Result, Verdict
from minillm.course.hints import read_hints
from minillm.course.overview import overview
from tests.course.harness import COURSE
from tests.extended.course.test_overview import results_with

ON_THE_ENGINE = [unit for unit in COURSE.units if not unit.standalone]


def test_progress_fits_one_screen_when_every_optional_lesson_is_in_reach(course_folder):
    done = [chapter.number for chapter in COURSE.chapters]
    lines = [text for text, _ in overview(COURSE, results_with(*done))]
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert all(unit.number in " ".join(lines) for unit in COURSE.named)


@pytest.mark.parametrize(("done", "points_there"), [([], True), (["01"], False)])
def test_progress_sends_only_a_newcomer_to_chapter_00(course_folder, done, points_there):
    screen = "\n".join(text for text, _ in overview(COURSE, results_with(*done)))
    assert ("chapters/00/README.md" in screen) == points_there


def test_a_demo_before_any_work_says_so_and_points_to_the_lesson(course_folder, capsys):
    assert main(["demo", "01"]) == 0
    notes = capsys.readouterr().err
    assert "None of your code ran" in notes
    assert notes.endswith("The lesson: chapters/01/README.md\n")


@pytest.mark.parametrize("unit", ON_THE_ENGINE, ids=lambda unit: unit.number)
def test_no_demo_says_whose_code_it_runs(unit):
    """A demo cannot know that. The command reports it afterwards."""
    nodes = list(ast.walk(ast.parse((unit.folder / "demo.py").read_bytes())))
    docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
    texts = [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    assert [text for text in texts if re.search(r"\byour\b", text, re.I)] == []


def test_a_demo_ends_with_what_to_do_next(course_folder):
    course = find_course()
    first, last, elective = map(course.chapter, ("01", "16", "gpu"))
    results = results_with("01", "16", "gpu")
    assert after_demo(course, first, results) == "The next chapter: chapters/02/README.md"
    assert after_demo(course, last, results) is after_demo(course, elective, results) is None
    results["03"] = Result([Verdict("attention", "failed", "exercise.py", 1)], [])
    warning = after_demo(course, last, results)
    assert "may be wrong" in warning and warning.endswith("pytest chapters/03")


def test_a_hint_is_wrapped_to_the_terminal(course_folder, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    assert main(["hint", "3", "attention_loops"]) == 0
    _heading, *lines, _blank, _command = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 60
    assert " ".join(lines).split() == read_hints(COURSE.chapter("03"))["attention_loops"][0].split()


@pytest.mark.parametrize(("is_terminal", "shown"), [(True, "Once\n"), (False, "Once")])
def test_an_error_starts_on_a_new_line(course_folder, capsys, monkeypatch, is_terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    (course_folder / "chapters/01/demo.py").write_text(
        "from minillm import MinillmError\n"
        "def demo(engine):\n    yield 'Once'\n    raise MinillmError('Stopped.')\n"
    )
    assert main(["demo", "01", "--solution"]) == 2
    assert capsys.readouterr() == (shown, "Stopped.\n")
