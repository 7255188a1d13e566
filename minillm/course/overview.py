"""The whole course on one screen, and as JSON for a teacher."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from minillm.course.catalog import Chapter, Course, short_path
from minillm.course.grading.results import Result
from minillm.course.grading.screen import MARKS, Line, next_steps
from minillm.course.grading.state import parity_passed
from minillm.course.invocation import command


def current_chapter(course: Course, results: dict[str, Result]) -> Chapter | None:
    """The first chapter left half done; else the next one on from the furthest that is done."""
    unfinished = [c for c in course.chapters if c.tasks and results[c.number].unfinished]
    begun = [c for c in unfinished if len(results[c.number].tasks("not started")) < len(c.tasks)]
    finished = [c.number for c in course.chapters if c.tasks and c not in unfinished]
    furthest = max(finished, default="")
    ahead = [chapter for chapter in unfinished if chapter.number > furthest]
    return next(iter(begun + ahead + unfinished), None)


def _totals(course: Course, results: dict[str, Result]) -> tuple[int, int]:
    """The tasks done, and all the tasks, of the numbered chapters."""
    counted = [results[chapter.number] for chapter in course.chapters if chapter.tasks]
    return sum(len(r.tasks("done")) for r in counted), sum(len(r.verdicts) for r in counted)


def _row(heading: str, name: str, result: Result) -> Line:
    marks = " ".join(MARKS[verdict.state] for verdict in result.verdicts)
    count = f"{len(result.tasks('done'))} of {len(result.verdicts)}"
    colour = "red" if result.tasks("failed") else "" if result.unfinished else "green"
    return f"{heading:<22}{name:<31}{marks:<16}{count}", colour


def _named_units(course: Course, results: dict[str, Result]) -> Iterator[Line]:
    """A row for each named unit that is begun, and a list of the parts that are now in reach."""
    ready = []
    for unit in course.named:
        result = results[unit.number]
        if len(result.tasks("not started")) < len(unit.tasks):
            yield _row(unit.label.split()[0], f"  {unit.number}", result)
        in_reach = [
            number
            for number, part in enumerate(unit.parts, start=1)
            if not results[part.after].unfinished and set(part.tasks) - set(result.tasks("done"))
        ]
        if in_reach:
            ready.append(unit.number + f" (part {in_reach[0]})" * (len(unit.parts) > 1))
    if ready:
        text = f"Optional lessons that you are ready for, in chapters/: {', '.join(ready)}"
        for line in textwrap.wrap(text, 80, subsequent_indent="  ", break_on_hyphens=False):
            yield line, ""


def overview(course: Course, results: dict[str, Result]) -> Iterator[Line]:
    current, phase = current_chapter(course, results), None
    for chapter in course.chapters:
        if result := results.get(chapter.number):
            heading = f"{chapter.phase} {course.phases[chapter.phase]}" * (chapter.phase != phase)
            phase = chapter.phase
            pointer = ">" if chapter is current else " "
            yield _row(heading, f"{pointer} {chapter.number} {chapter.title}", result)
    done, total = _totals(course, results)
    yield f"{done} of {total} tasks done", "bold"
    yield from _named_units(course, results)
    if all(v.state == "not started" for result in results.values() for v in result.verdicts):
        introduction = short_path(course.chapters[0].folder / "README.md")
        yield f"If you are new here, first read {introduction}", ""
    if current is None:
        yield f"You built the whole engine. Talk to it: {command('minillm chat --mine')}", "bold"
        return
    before = [c for c in course.chapters if c.tasks and c.phase == current.phase - 1]
    opens_phase = before and course.chapters[course.chapters.index(current) - 1] is before[-1]
    if opens_phase and not any(results[chapter.number].unfinished for chapter in before):
        test = command(f"pytest tests/parity/test_phase{current.phase - 1}.py --mine")
        if not parity_passed(course, current.phase - 1):
            yield f"Phase {current.phase - 1} is done. Prove it: {test}", ""
    yield from next_steps(current, results[current.number])


def _unit_json(unit: Chapter, result: Result) -> dict[str, Any]:
    return {
        "chapter": unit.number,
        "title": unit.title,
        "phase": unit.phase,
        "done": len(result.tasks("done")),
        "total": len(unit.tasks),
        "tasks": [asdict(verdict) for verdict in result.verdicts],
        "problems": result.problems,
    }


def overview_json(course: Course, results: dict[str, Result]) -> dict[str, Any]:
    current = current_chapter(course, results)
    verdict = results[current.number].unfinished if current else None
    done, total = _totals(course, results)
    return {
        "done": done,
        "total": total,
        "next": {"chapter": current.number, "task": verdict.task} if current and verdict else None,
        "chapters": [_unit_json(c, results[c.number]) for c in course.chapters if c.tasks],
        "named": [_unit_json(unit, results[unit.number]) for unit in course.named],
    }
