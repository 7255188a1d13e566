"""The first cell of every notebook."""

import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

from minillm.course.catalog import Chapter, find_course
from minillm.course.grading.results import Result
from minillm.course.grading.screen import chapter_screen
from minillm.course.invocation import command
from minillm.course.mine import swap_in

_swaps = ExitStack()


def use_mine(chapter: str) -> None:
    """From here on, run the chapter's tasks that pass their tests, and the package's for the rest.

    Prints why each failing task fails. Call it again after editing the exercise.
    """
    _swaps.close()
    chosen = find_course().chapter(chapter)
    if not chosen.tasks:
        return
    with chdir(chosen.root):  # so that paths are printed as the lessons write them
        # The diagnosis below replaces swap_in's one-line warnings.
        mine = swap_in(_swaps, [chosen], lambda _warning: None, failing_too=False)
        result = mine.results[chosen.number]
        if result.tasks("failed") or result.problems:
            _print_diagnosis(chosen, result)
    yours = mine.swaps.get(chosen.number, {})
    others = [task.name for task in chosen.tasks if task.name not in yours]
    print(f"Yours: {', '.join(yours) or 'none yet'}")
    print(f"The package's: {', '.join(others) or 'none'}")


def _print_diagnosis(chapter: Chapter, result: Result) -> None:
    """What pytest shows for the chapter. Jupyter never treats printed text as HTML."""
    for text, _colour in chapter_screen(chapter, result):
        print(text)
    print("\nFix the exercise and save it, then run all the cells again.")
    if failed := next((v for v in result.verdicts if v.state == "failed"), None):
        print(f"Start with {failed.task}, at chapters/{chapter.number}/{failed.file}:{failed.line}")
        # A new terminal may start in any folder, and without the environment activated.
        hint = command(f"minillm hint {chapter.number} {failed.task}")
        if hint.startswith("minillm "):
            hint = f"{_quoted(sys.executable)} -m {hint}"
        if os.name == "nt" and hint.startswith('"'):  # Jupyter's terminal there is PowerShell
            hint = f"& {hint}"
        print(f"For a hint, type this in a terminal:\n  cd {_quoted(str(chapter.root))}\n  {hint}")
    print()


def _quoted(path: str) -> str:
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)


def course_path(relative: str) -> Path:
    """A file of the course, such as "reference/checkpoints/storyteller"."""
    return find_course().root / relative
