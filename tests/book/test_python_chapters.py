"""In Chromium, every chapter gives the verdicts, the text and the output that it gives locally."""

import re
from dataclasses import asdict

import pytest

from book.python.in_page.stories import STORIES
from book.python.lessons import lesson_blocks
from minillm.course.exercises.stubs import solution_files, solution_lines, stub_files
from minillm.course.mistakes import catalogue
from tests.book.python_page import EXERCISES, PythonPage, each_exercise, not_done
from tests.course.grading.test_repair import REPAIRS
from tests.course.harness import COURSE, ROOT, code_blocks, edited, grade_files, with_body

PROMPT = "Once upon a time"
WITH_BLOCKS = [unit for unit in COURSE.units if any(not b.obstacle for b in lesson_blocks(unit))]


def test_chapters_01_to_15_have_an_exercise():
    assert [int(unit.number) for unit in EXERCISES if not unit.parts] == list(range(1, 16))


@each_exercise
def test_the_blank_fails_and_the_solution_passes_and_writes(chapter, tab, site_url):
    page, tasks = PythonPage(tab, site_url, chapter.number), [task.name for task in chapter.tasks]
    blank = page.call("test", stub_files(chapter)["exercise.py"])
    assert [(v["task"], v["state"]) for v in blank["verdicts"]] == [
        (task, "not started") for task in tasks
    ]
    assert not blank["done"]

    solution = solution_files(chapter)["exercise.py"]
    result = page.call("test", solution)
    assert not_done(result) == {}
    assert [verdict["task"] for verdict in result["verdicts"]] == tasks
    assert result["done"]

    written = page.call("write", solution)
    assert (written["error"], written["notes"]) == (None, [])
    assert written["text"] == "".join(STORIES[chapter.number](PROMPT))
    assert "a small" in written["text"]
    assert len(page.pieces()) > 3
    assert "".join(page.pieces()) == written["text"]
    assert len(written["used"]) > len(written["unused"])


def test_solutions_in_another_style_pass_and_write_together(tab, site_url):
    """In a page, NumPy's default integer has 32 bits. That must not fail a right answer."""
    folder = ROOT / "tests/course/second_solutions"
    work = {c.number: (folder / f"chapter_{c.number}.py").read_text("utf-8") for c in EXERCISES}
    written = PythonPage(tab, site_url, "15").call("write", work["15"], earlier=work)
    assert (written["error"], written["notes"]) == (None, [])
    assert written["text"] == "".join(STORIES["15"](PROMPT))
    assert {"02 embedding", "08 rotate_halves", "15 dequantize"} <= set(written["used"])


def assert_graded_as_locally(page, chapter, source):
    def comparable(verdict):
        message = re.sub(r"\S*exercise\.py", "exercise.py", verdict["message"])
        return verdict | {"message": message}

    in_the_page = page.call("test", source)["verdicts"]
    local = grade_files(chapter, {"exercise.py": source})[0].verdicts
    assert in_the_page == [comparable(asdict(verdict)) for verdict in local]
    return [verdict for verdict in in_the_page if verdict["state"] == "failed"]


@each_exercise
def test_a_known_mistake_in_each_task_is_named(chapter, tab, site_url):
    source, names = solution_files(chapter)["exercise.py"], []
    for task in chapter.tasks:
        mistake = next(m for m in catalogue(chapter) if m.task == task.name)
        before, text, after = solution_lines(chapter, task)
        wrong = mistake.files(chapter)["exercise.py"][len(before) :].removesuffix(after)
        source = source.replace(text, wrong)
        names.append(mistake.name)
    result = PythonPage(tab, site_url, chapter.number).call("test", source)
    assert [verdict["mistake"] for verdict in result["verdicts"]] == names, not_done(result)


@pytest.mark.parametrize("slip", ["variable", "start"])
def test_the_diagnosis_is_word_for_word_the_local_one(slip, tab, site_url):
    number, task, body = REPAIRS[slip]
    source = with_body(number, task, f"print('<b>é</b>')\n{body}")
    page = PythonPage(tab, site_url, number)
    (failed,) = assert_graded_as_locally(page, COURSE.chapter(number), source)
    assert failed["named_by"] in ("repair", "catalogue")
    assert failed["printed"].startswith("<b>é</b>")


def test_a_syntax_error_costs_only_its_own_task(tab, site_url):
    chapter = COURSE.chapter("03")
    source = edited(chapter, ("x.reshape(len(x), heads, -1)", "x.reshape(len(x), heads, -1"))
    (failed,) = assert_graded_as_locally(PythonPage(tab, site_url, "03"), chapter, source)
    assert failed["message"].startswith("Python cannot read this")


@pytest.mark.parametrize("unit", WITH_BLOCKS, ids=lambda unit: f"ch{unit.number}")
def test_the_blocks_print_what_the_lesson_says(unit, tab, site_url):
    lesson = (unit.folder / "README.md").read_text(encoding="utf-8")
    promised = {code: text for language, code, text in code_blocks(lesson) if language == "python"}
    page = PythonPage(tab, site_url, unit.number)
    assert set(promised) <= {block.source for block in lesson_blocks(unit)}
    for block in lesson_blocks(unit):
        if not block.obstacle:
            result = page.call("runBlock", block.source)
            assert result["error"] is None, block.source
            if text := promised.get(block.source):
                assert result["output"].split() == text.split(), block.source


def test_only_blocks_that_need_a_real_model_or_c_are_left_out():
    obstacles = {
        (chapter.number, number): block.obstacle
        for chapter in EXERCISES
        for number, block in enumerate(lesson_blocks(chapter), start=1)
        if block.obstacle
    }
    assert list(obstacles) == [("05", 5), ("05", 6), ("10", 2)]
    assert all("a real model" in text for text in obstacles.values())
    assert all("a real model" in block.obstacle for block in lesson_blocks(COURSE.chapter("00")))
    assert "a C compiler" in lesson_blocks(COURSE.chapter("16"))[1].obstacle
