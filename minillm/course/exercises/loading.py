"""Loading a learner's exercise, whatever state it is in."""

import __future__

import ast
import importlib
import inspect
import linecache
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from minillm.course.c.compiling import missing_toolchain
from minillm.course.c.loading import load_c
from minillm.course.catalog import LANGUAGES, Chapter, Task, short_path
from minillm.course.exercises.errors import explain_error
from minillm.course.exercises.stubs import find_definition, is_blank, stub_files
from minillm.course.exercises.swap import Function, is_running
from minillm.course.exercises.syntax import merge_conflict, parse_what_parses
from minillm.course.invocation import command
from minillm.course.standalone.source import start_of
from minillm.course.watchdog import TookTooLong, all_limits
from minillm.course.wgsl.loading import load_wgsl, version
from minillm.errors import MinillmError
from minillm.formats.text import read_text
from minillm.optional import require

LEARNER_ERRORS = (Exception, SystemExit, TookTooLong)
IMPORT_SECONDS = 10.0  # enough for a first `import matplotlib`

_helpers: set[tuple[type, str]] = set()  # members that learners have added to the package's classes


@dataclass(frozen=True)
class Attempt:
    """One task as the learner has left it. With no function and no problem, it is not started."""

    task: Task
    path: Path
    line: int = 1
    function: Function | None = None
    problem: str | None = None  # why it cannot be run


@dataclass
class Exercise:
    attempts: dict[str, Attempt]  # by task name
    problems: list[str] = field(default_factory=list)  # those that belong to no task


def exercise_files(chapter: Chapter, given: Path | None = None) -> dict[str, Path]:
    """The files to load, by the usual name of each. `given` stands in for the one of its language.

    In a chapter with two files, the other is taken from beside it, if it is there.
    """
    names = dict.fromkeys([chapter.exercise.name, *(f"exercise{t.suffix}" for t in chapter.tasks)])
    if given is None:
        return {name: chapter.folder / name for name in names}
    own = f"exercise{given.suffix}" if given.suffix in LANGUAGES else "exercise.py"
    beside = {name: given.with_suffix(Path(name).suffix) for name in names if name != own}
    return {own: given} | {name: path for name, path in beside.items() if path.is_file()}


def load_exercise(chapter: Chapter, given: Path | None = None) -> Exercise:
    """The learner's exercise, or else the file `given`."""
    paths = exercise_files(chapter, given)
    path = paths.get("exercise.py", chapter.exercise)

    def stopped(problem: str, file: Path) -> Exercise:
        return Exercise({t.name: Attempt(t, file, problem=problem) for t in chapter.tasks})

    sources = stub_files(chapter) if given and chapter.kernel_solution else {}
    for name, file in paths.items():
        try:
            sources[name] = read_text(file)
        except MinillmError as error:
            reset = command(f"minillm reset {chapter.number}")
            return stopped(str(error) if given else f"{error}\nFor a fresh exercise: {reset}", file)
        if conflict := merge_conflict(sources[name], file):
            return stopped(conflict, file)
    if chapter.standalone:  # never run in this process
        source = sources["exercise.py"]
        return Exercise({t.name: Attempt(t, path, start_of(source, t)) for t in chapter.tasks})
    install_plots_if_imported(path)
    linecache.checkcache(str(path))  # a notebook loads the same file again after each edit
    exercise = (
        load_source(chapter, sources["exercise.py"], path)
        if "exercise.py" in sources
        else Exercise({})
    )
    if kernels := chapter.kernel_solution:
        name = f"exercise{kernels.suffix}"
        path = paths.get(name, chapter.folder / name)
        return _with_kernels(exercise, chapter, sources[name], path)
    return exercise


def _with_kernels(python: Exercise, chapter: Chapter, source: str, path: Path) -> Exercise:
    """The tasks in Python, together with those of the C or WGSL file `source`."""
    kernels = (load_c if chapter.c_solution else load_wgsl)(chapter, source, path)

    def kernel(task: Task) -> Attempt:
        line, function = kernels.lines.get(task.name, 1), kernels.functions.get(task.name)
        return Attempt(task, path, line, function, kernels.faults.get(task.name))

    attempts = {task.name: python.attempts.get(task.name) or kernel(task) for task in chapter.tasks}
    # Without a compiler, the tasks in Python have nothing to call either.
    if chapter.c_solution and (obstacle := missing_toolchain()):
        started = {name: a for name, a in attempts.items() if a.function or a.problem}
        stopped = {name: replace(a, function=None, problem=obstacle) for name, a in started.items()}
        return Exercise(attempts | stopped, [] if stopped else [obstacle])
    return Exercise(attempts, python.problems + kernels.problems)


def finished_exercise(chapter: Chapter) -> Exercise:
    """The package's own tasks, in the form of a learner's."""
    path = chapter.solution
    if chapter.standalone:
        return load_exercise(chapter, path)
    tasks = [task for task in chapter.tasks if task.in_python]
    exercise = Exercise({t.name: Attempt(t, path, 1, t.finished()) for t in tasks})
    if kernels := chapter.kernel_solution:
        source = kernels.read_text(encoding="utf-8")
        if chapter.c_solution:
            return _with_kernels(exercise, chapter, source, kernels)
        # These are compiled only when they are called, so the tasks in Python need no GPU.
        for task in (task for task in chapter.tasks if task.in_wgsl):
            shader = version(chapter, task.name, source, kernels)
            exercise.attempts[task.name] = Attempt(task, kernels, 1, shader)
    return exercise


def load_source(chapter: Chapter, source: str, path: Path) -> Exercise:
    tree, syntax_errors = parse_what_parses(source, path)
    namespace, problems = _execute(tree, path, f"exercise_{chapter.number}")
    unreadable = {error.function: error for error in syntax_errors}
    tasks = [task for task in chapter.tasks if task.in_python]
    names = {task.name for task in tasks}
    problems += [error.message for error in syntax_errors if error.function not in names]

    attempts = {}
    for task in tasks:
        if error := unreadable.get(task.name):
            attempts[task.name] = Attempt(task, path, error.line, problem=error.message)
        else:
            attempts[task.name] = _find_attempt(task, tree, namespace, path)
    _connect_to_package(chapter, namespace, attempts)
    return Exercise(attempts, problems)


def install_plots_if_imported(path: Path) -> None:
    """A learner may draw an array to see what is wrong. Installing must not count as their time."""
    with suppress(MinillmError):  # loading the file then reports what is missing
        if re.search(r"^\s*(import|from)\s.*\b(matplotlib|plots)\b", read_text(path), re.MULTILINE):
            require("plots")


def _execute(tree: ast.Module, path: Path, name: str) -> tuple[dict[str, Any], list[str]]:
    """Run the file a statement at a time, so that a line that fails does not hide the rest."""
    module = sys.modules[name] = ModuleType(name)  # dataclasses look their module up by name
    module.__file__ = str(path)
    problems, future = [], 0
    for statement in tree.body:
        code = compile(ast.Module([statement], []), str(path), "exec", future, dont_inherit=True)
        future |= code.co_flags & __future__.annotations.compiler_flag
        try:
            with all_limits(IMPORT_SECONDS):
                exec(code, vars(module))
        except LEARNER_ERRORS as error:
            problems.append(explain_error(error, path))
    return vars(module), problems


def _find_attempt(task: Task, tree: ast.Module, namespace: dict[str, Any], path: Path) -> Attempt:
    definition = find_definition(tree, task)
    line = definition.lineno if definition else 1
    if task.class_name:
        function = getattr(namespace.get(task.class_name), task.name, None)
    else:
        function = namespace.get(task.name)
    if function is None or not inspect.isfunction(inspect.unwrap(function)):
        problem = f"{short_path(path)} has no `def {task.name}` any more. Was it renamed?"
        return Attempt(task, path, line, problem=problem)
    if inspect.unwrap(function) is task.finished():
        problem = f"This is the finished {task.module}.{task.name}. Write the work yourself."
        return Attempt(task, path, line, problem=problem)
    if definition and is_blank(definition):
        return Attempt(task, path, line)
    return Attempt(task, path, line, function)


def _connect_to_package(
    chapter: Chapter, namespace: dict[str, Any], attempts: dict[str, Attempt]
) -> None:
    """Point the exercise's own names for tasks and supplied classes at the package's.

    A task then meets finished neighbours, so that one slip is reported once, unless they are
    swapped in too, as they are under --mine.
    """
    for name, finished in vars(importlib.import_module(chapter.module)).items():
        if inspect.isclass(finished) and finished.__module__ == chapter.module:
            if inspect.isclass(theirs := namespace.get(name)):
                _add_helpers(theirs, finished)
            namespace[name] = finished
    for name, attempt in attempts.items():
        if not attempt.task.class_name:
            namespace[name] = _finished_unless_recursing(attempt)


def _add_helpers(theirs: type, finished: type) -> None:
    """Copy over the methods, properties and constants that the learner added to a class."""
    for member, value in vars(theirs).items():
        pythons_own = member.startswith("__") and not inspect.isroutine(value)
        if (finished, member) in _helpers or not (pythons_own or hasattr(finished, member)):
            setattr(finished, member, value)
            _helpers.add((finished, member))


def _finished_unless_recursing(attempt: Attempt) -> Function:
    own, finished = attempt.function, attempt.task.finished()

    def call(*args: Any, **kwargs: Any) -> Any:
        recursing = own is not None and is_running(own)
        return (own if own and recursing else finished)(*args, **kwargs)

    call.__wrapped__ = finished  # type: ignore[attr-defined]
    return call
