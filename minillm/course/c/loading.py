"""Loading a learner's C file, so that a compile error costs only the function that it is in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minillm.backends.c.build import explaining_file_errors
from minillm.backends.c.toolchain import BuildError, CompileError
from minillm.course.c.advice import advice_for
from minillm.course.c.compiling import program
from minillm.course.c.function import CFunction, probed_text
from minillm.course.c.source import LEARNERS_FILE, definition, definitions
from minillm.course.catalog import Chapter, short_path

MOST_ERRORS = 10  # after so many, the file as a whole is at fault
PLACE = rf"{re.escape(LEARNERS_FILE)}:(\d+)"


@dataclass
class Loaded:
    """By task. One with neither a function nor a fault is not started."""

    lines: dict[str, int] = field(default_factory=dict)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # those that belong to no task


def lost_function(name: str, path: Path) -> str:
    return f"{short_path(path)} has no function {name} any more. Is its first line as it was?"


def started_tasks(source: str, tasks: Sequence[str]) -> list[str]:
    written = {found.name for found in definitions(source) if not found.is_blank}
    return [name for name in tasks if name in written]


def load_c(chapter: Chapter, source: str, path: Path) -> Loaded:
    assert chapter.c_solution
    finished = chapter.c_solution.read_text(encoding="utf-8")
    tasks = [task.name for task in chapter.tasks if task.in_c]
    loaded = Loaded(lines={found.name: found.line for found in definitions(source)})
    for name in tasks:
        if name not in loaded.lines:
            loaded.faults[name] = lost_function(name, path)

    def set_aside(line: int, reason: str) -> None:
        """Blame the function that holds this line, or else the line alone, and leave it out."""
        nonlocal source
        lines = source.split("\n")
        line = min(line, len(lines))
        message = f"{reason}\n{short_path(path)}:{line}:  {lines[line - 1].strip()}"
        owner = next((d for d in definitions(source) if d.line <= line <= d.last_line), None)
        if owner and owner.name in tasks:
            loaded.faults[owner.name] = message
        else:
            loaded.problems.append(message)
            first, last = (owner.line, owner.last_line) if owner else (line, line)
            lines[first - 1 : last] = [""] * (last - first + 1)
            source = "\n".join(lines)

    for found in definitions(source):
        if not found.balanced:
            set_aside(found.line, found.brace_fault)
    while names := [name for name in started_tasks(source, tasks) if name not in loaded.faults]:
        probed = probed_text(source, finished, [(name, None) for name in names])
        try:
            with explaining_file_errors():
                program(probed)
        except CompileError as error:
            line, reason = _first_error(error.output)
            if line and len(loaded.problems) < MOST_ERRORS:
                set_aside(line, reason)
                continue
            fault = loaded.problems[0] if loaded.problems else reason + _advice(error.output)
            loaded.problems.clear()
        except BuildError as error:
            fault = str(error)
        else:
            for number, name in enumerate(names):
                loaded.functions[name] = CFunction(
                    definition(finished, name), source, probed, number
                )
            break
        loaded.faults.update(dict.fromkeys(names, fault))
    return loaded


def _first_error(output: str) -> tuple[int | None, str]:
    """The learner's line that the compiler's first error is about, and what it said."""
    error = re.search(r"^(.*?)(?:fatal )?error: (.*)", output, re.MULTILINE)
    if undefined := re.search(r"undefined (?:reference|symbol).*|Undefined symbols.*\n.*", output):
        return None, f"The C code does not link: {' '.join(undefined[0].split())}"
    if error is None:
        return None, f"The compiler failed: {output.strip()[:400]}"
    places = re.findall(PLACE, error[1])
    if not places and ".h:" in error[1]:  # inside an intrinsic: gcc names the caller first, or next
        before, after = output[: error.start()], output[error.end() :]
        places = re.findall(rf"from .*{PLACE}", before)[-1:] or re.findall(PLACE, after)
    reason = re.sub(r" \[-W.*\]$", "", error[2])
    reason = re.sub(r"(?<=[a-z0-9])_[0-9](?=')", "", reason)  # the number that a version was given
    marked = re.match(r"\n(.*)\n(.*)\^", output[error.end() :])  # the line, and a ^ below it
    if marked and reason == "expected expression" and marked[1].startswith("#", len(marked[2])):
        reason = "stray '#' in program"  # gcc's words, which say more than clang's
    if advice := advice_for(reason):
        reason += f"\n{advice}"
    return int(places[0]) if places else None, f"This does not compile: {reason}"


def _advice(output: str) -> str:
    if "finished.c" in output:
        return "\nHas a supplied part of the file been changed or moved?"
    return "\nIs a function declared and never defined?" if "ndefined" in output else ""
