"""Shared by the tests that check the course itself."""

import ast
import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from minillm.course.catalog import read_course
from minillm.course.exercises.stubs import solution_files, solution_lines
from minillm.course.grading.results import Result

ROOT = Path(__file__).parents[2]
COURSE = read_course(ROOT)
CHAPTERS = [unit for unit in COURSE.units if not unit.standalone]  # and the electives
ATTENTION = COURSE.chapter("03")
SPLIT = "    return x.reshape(len(x), heads, -1).swapaxes(0, 1)\n"  # the body of split_heads
NO_SCALE = (" / math.sqrt(q.shape[-1])", "")  # an edit that breaks attention
LEAN = ["--capture=sys", "-pno:cacheprovider", "-pno:unraisableexception", "-pno:faulthandler"]


def each_chapter(with_tasks=True):
    chapters = [chapter for chapter in CHAPTERS if chapter.tasks or not with_tasks]
    return pytest.mark.parametrize("chapter", chapters, ids=lambda chapter: f"ch{chapter.number}")


def grade_files(chapter, files, *options):
    """Run the chapter's real tests, in this process, on an exercise made of these files.

    `files` maps a file's name to its text or bytes. Returns the result and what pytest printed.
    """
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            Path(scratch, name).write_bytes(data)
        exercise, verdicts = Path(scratch, chapter.exercise.name), Path(scratch, "verdicts.json")
        patch.setitem(os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        arguments = [str(chapter.folder), f"--exercise={exercise}", f"--verdicts={verdicts}"]
        with contextlib.redirect_stdout(io.StringIO()) as screen:
            status = pytest.main([*arguments, *LEAN, *options])
        result = Result.from_json(json.loads(verdicts.read_bytes())[chapter.number])
    assert (status == 0) == (result.unfinished is None and not result.problems), screen.getvalue()
    return result, screen.getvalue()


def grade_attention(source, *options):
    """Grade `source` as chapter 03's exercise, with no search for a repair."""
    result, screen = grade_files(ATTENTION, {"exercise.py": source}, "--repairs=0", *options)
    assert len(screen.splitlines()) < 80
    return result, screen


def verdict_on(number, task, source, *options):
    files = solution_files(COURSE.chapter(number)) | {"exercise.py": source}
    (verdict,) = grade_files(COURSE.chapter(number), files, "-k", task, *options)[0].verdicts
    assert verdict.state == "failed"
    return verdict


def code_blocks(markdown):
    """Each fenced block's language and text, with the `text` block right after it, if any."""
    pattern = r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?"
    for match in re.finditer(pattern, markdown, flags=re.MULTILINE | re.DOTALL):
        yield match.groups()


def edited(chapter, *edits):
    """The finished exercise with some text replaced."""
    source = solution_files(chapter)["exercise.py"]
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def with_body(number, task, body):
    chapter = COURSE.chapter(number)
    before, text, after = solution_lines(chapter, chapter.task(task))
    head = text.splitlines(keepends=True)[: ast.parse(text).body[0].body[0].lineno - 1]
    return "".join([before, *head, *(f"    {line}\n" for line in body.splitlines()), after])


def write_exercise(folder, *edits):
    """Put chapter 03's finished exercise, with these edits, in a course folder."""
    path = folder / "chapters/03/exercise.py"
    path.write_text(edited(ATTENTION, *edits), encoding="utf-8")
    return path


def run_pytest(*arguments, cwd=None, typed=None):
    command = [sys.executable, "-X", "utf8", "-m", "pytest", *arguments]
    return subprocess.run(command, cwd=cwd, input=typed, capture_output=True, encoding="utf-8")
