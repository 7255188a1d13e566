"""Running chapters' tests from a command or a notebook, each chapter in a process of its own."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from minillm.course.catalog import Chapter, short_path
from minillm.course.exercises.loading import load_exercise
from minillm.course.exercises.stubs import has_stub_code, stub_files
from minillm.course.grading.results import Result, Verdict
from minillm.course.grading.state import fingerprint, remember, state_file
from minillm.course.invocation import command
from minillm.course.wgsl.process import NO_ADAPTER
from minillm.optional import require

SECONDS_A_CHAPTER = 180

# In some versions of Python, `ast.parse` raises a SystemError if two threads call it at once.
PARSING = threading.Lock()


def grade(chapters: Sequence[Chapter], *, fresh: bool = False) -> dict[str, Result]:
    """Results by chapter number. Unless `fresh`, a run on the very same files is reused."""
    chapters = [chapter for chapter in chapters if chapter.tasks]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        results = pool.map(lambda chapter: _grade_one(chapter, fresh), chapters)
        return {chapter.number: result for chapter, result in zip(chapters, results, strict=True)}


def _grade_one(chapter: Chapter, fresh: bool) -> Result:
    with PARSING:
        stubs = stub_files(chapter)
        if all(has_stub_code(chapter.folder / name, stub) for name, stub in stubs.items()):
            exercise = load_exercise(chapter)
            blank = [
                Verdict(n, "not started", a.path.name, a.line) for n, a in exercise.attempts.items()
            ]
            return Result(blank, exercise.problems)
    saved, current = state_file(chapter, "result"), fingerprint(chapter)
    with suppress(OSError, ValueError, LookupError, TypeError):
        last_run = json.loads(saved.read_text(encoding="utf-8"))
        if not fresh and last_run["fingerprint"] == current:
            return Result.from_json(last_run)
    if result := run_tests(chapter):
        # A missing GPU driver may be installed at any time, while the files stay the same.
        if not any(verdict.message.startswith(NO_ADAPTER) for verdict in result.verdicts):
            remember(saved, {"fingerprint": current, **asdict(result)})
        return result
    rerun = command(f"pytest {short_path(chapter.folder)} -v")
    message = f"The tests did not run to their end. See why with: {rerun}"
    files = {task.name: chapter.exercise_of(task).name for task in chapter.tasks}
    return Result([Verdict(n, "failed", f, 1, message, unsafe=True) for n, f in files.items()], [])


def run_tests(
    chapter: Chapter, given: Path | None = None, seconds: float = SECONDS_A_CHAPTER
) -> Result | None:
    """None if the run was cut short: by a crash, the time limit or Ctrl-C.

    `given` is a file to grade in the exercise's place. The tests then run in that file's folder.
    """
    if importlib.util.find_spec("pytest") is None:
        require("test")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        verdicts = Path(scratch, "verdicts.json")
        arguments = [str(chapter.folder), f"--verdicts={verdicts}", "-p", "no:cacheprovider"]
        if given:
            arguments += [f"--exercise={given.name}", f"--repairs={len(chapter.tasks)}"]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [sys.executable, "-m", "pytest", *arguments],
                cwd=given.parent if given else chapter.root,
                env={**os.environ, "PYTHONBREAKPOINT": "0", "PYTEST_ADDOPTS": ""},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=seconds,
            )
        with suppress(OSError, LookupError, ValueError):
            result = Result.from_json(json.loads(verdicts.read_bytes())[chapter.number])
            if len(result.verdicts) == len(chapter.tasks):
                return result
    return None
