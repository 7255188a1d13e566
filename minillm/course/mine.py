"""`--mine`: running the engine on the learner's functions."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from minillm.backends import create_backend
from minillm.backends.numpy import NumpyOps
from minillm.course.catalog import Chapter, Course, Task, find_course, short_path
from minillm.course.exercises.errors import explain_error
from minillm.course.exercises.loading import load_exercise
from minillm.course.exercises.swap import Function, Swap, swapped
from minillm.course.grading.results import Result
from minillm.course.grading.runner import grade
from minillm.course.grading.screen import encodable
from minillm.course.invocation import command
from minillm.errors import MinillmError
from minillm.interfaces import Ops

Say = Callable[[str], None]
NUMPY_OPS = {f"minillm.{name}" for name in ("layers", "attention", "gqa", "rope", "llama")}
NUMPY_OPS.add("minillm.electives.paged_attention")
PAGE_READERS = {"summarise", "merge", "paged_attention"}


@dataclass
class Mine:
    """The learner's functions that are swapped in."""

    swaps: dict[str, dict[str, Swap]] = field(default_factory=dict)  # by chapter, then by task
    paths: list[Path] = field(default_factory=list)
    chapters: list[Chapter] = field(default_factory=list)  # those that have a task swapped in
    results: dict[str, Result] = field(default_factory=dict)  # of the tests, by chapter

    def backend(self, threads: int | None = None) -> Ops:
        """A backend that runs the learner's code. The C backend would do the arithmetic itself."""
        if any(chapter.has_tasks_in(".wgsl") for chapter in self.chapters):
            return self._choose_attention(create_backend("shaders", threads))
        if not any(chapter.c_solution for chapter in self.chapters):
            return self._choose_attention(NumpyOps())
        # Imported here because cffi's parser is slow to import.
        from minillm.course.exercises.swap_c import learners_backend

        wrote_ops = any(chapter.module in NUMPY_OPS for chapter in self.chapters)
        return learners_backend(threads, self._choose_attention(NumpyOps()) if wrote_ops else None)

    def _choose_attention(self, ops: Ops) -> Ops:
        """Attention over pages takes the place of chapter 07's only if the learner has begun it."""
        if isinstance(ops, NumpyOps):
            ops.reads_pages = not PAGE_READERS.isdisjoint(self.swaps.get("paged-attention", {}))
        return ops

    def tasks(self, *, called: bool) -> dict[str, list[str]]:
        found = {
            number: [name for name, swap in swaps.items() if bool(swap.calls) == called]
            for number, swaps in self.swaps.items()
        }
        return {number: names for number, names in found.items() if names}


def to_stderr(line: str) -> None:
    print(encodable(line, sys.stderr.encoding), file=sys.stderr)


def select_chapters(course: Course, selection: str) -> list[Chapter]:
    """The chapters and electives that "all" or "03,05" names. The GPU is used only by name."""
    if selection in ("all", ""):
        return [u for u in course.units if not u.standalone and not u.has_tasks_in(".wgsl")]
    named = [course.chapter(name) for name in selection.split(",")]
    if project := next((unit for unit in named if unit.standalone), None):
        raise MinillmError(
            f"{project.label} is a program of its own, so --mine cannot put it into this engine.\n"
            f"Test it: {command(f'pytest {short_path(project.folder)}')}\n"
            f"Run it: {command(f'minillm demo {project.number}')}"
        )
    return [unit for unit in course.units if unit in named]


def swapped_task(task: Task, function: Function) -> AbstractContextManager[Swap]:
    """Inside the block, `function` runs in the place of `task`, in any language."""
    if task.in_python:
        return swapped(task, function)
    if task.in_wgsl:
        from minillm.course.exercises.swap_wgsl import swapped_wgsl

        return swapped_wgsl(function)
    from minillm.course.exercises.swap_c import swapped_c

    return swapped_c(function)


def swap_in(
    stack: ExitStack,
    chapters: Sequence[Chapter],
    say: Say,
    *,
    failing_too: bool,
    results: dict[str, Result] | None = None,
) -> Mine:
    """Swap the learner's tasks in until `stack` closes, with a warning for each that fails.

    The chapters' tests are run first, unless their `results` are given.
    """
    mine = Mine(results=grade(chapters) if results is None else results)
    for chapter in chapters:
        result = mine.results.get(chapter.number)
        started = [v for v in result.verdicts if v.state != "not started"] if result else []
        attempts = load_exercise(chapter).attempts if started else {}
        for verdict in started:
            attempt, failed = attempts[verdict.task], verdict.state == "failed"
            use = attempt.function if not failed or (failing_too and not verdict.unsafe) else None
            if use:
                swap = stack.enter_context(swapped_task(attempt.task, use))
                mine.swaps.setdefault(chapter.number, {})[verdict.task] = swap
                mine.paths.append(attempt.path)
            if failed:
                consequence = "is used anyway" if use else "is left out"
                why = command(f"pytest {short_path(chapter.folder)}")
                say(f"Your {verdict.task} fails its tests, and {consequence}. See why: {why}")
    mine.chapters = [chapter for chapter in chapters if chapter.number in mine.swaps]
    return mine


@contextmanager
def running_mine(
    selection: str = "all", say: Say = to_stderr, course: Course | None = None
) -> Iterator[Mine]:
    """Inside the block the engine runs the learner's started tasks. Afterwards, say which ran."""
    chapters = select_chapters(course or find_course(), selection)
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # what an exercise prints as it loads is not the result
            mine = swap_in(stack, chapters, say, failing_too=True)
        try:
            yield mine
        except (MinillmError, OSError):  # such as a closed pipe: no fault of the learner's
            raise
        except Exception as error:
            if not mine.swaps:
                raise
            where = max((explain_error(error, path) for path in mine.paths), key=len)
            raise MinillmError(
                f"The model stopped while running on your code. {where}\n"
                f"See which task is at fault: {command('minillm progress')}"
            ) from None
    _report(mine, say)


def _report(mine: Mine, say: Say) -> None:
    if not mine.swaps:
        say("None of your code ran, because no task is ready. The finished modules ran instead.")
    elif ran := mine.tasks(called=True):
        say("Your code that ran:")
        for number, names in ran.items():
            say(f"  {number}  {', '.join(names)}")
    else:
        say("None of your code ran.")
    if idle := [name for names in mine.tasks(called=False).values() for name in names]:
        which = ", ".join(idle) if len(idle) <= 4 else f"{len(idle)} of your tasks"
        say(f"Not needed by this run: {which}")
