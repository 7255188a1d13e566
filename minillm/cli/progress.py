"""`minillm progress`: where the learner stands."""

import json
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from minillm.cli import options
from minillm.errors import MinillmError

if TYPE_CHECKING:
    from minillm.course.catalog import Course
    from minillm.course.grading.screen import Line


def progress(
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay, and test a chapter each time that you save it.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Test every chapter that you have begun, and say what to do next."""
    from minillm.course.catalog import find_course
    from minillm.course.grading.runner import grade
    from minillm.course.overview import overview, overview_json

    if watch and as_json:
        raise MinillmError("--watch draws a screen and --json prints once. Give one or the other.")
    course = find_course()
    if watch:
        _watch(course)
    results = grade(course.units, fresh=True)
    if as_json:
        print(json.dumps(overview_json(course, results), indent=2))
    else:
        _draw(overview(course, results))


def _draw(lines: Iterable["Line"], *, clear: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    from minillm.course.grading.screen import encodable

    console = Console(soft_wrap=True)
    if clear:
        console.clear()
    for text, colour in lines:
        console.print(Text(encodable(text, console.encoding), style=colour))


def _watch(course: "Course") -> None:
    from minillm.course.grading.runner import grade
    from minillm.course.grading.screen import chapter_screen, next_steps
    from minillm.course.grading.state import fingerprint
    from minillm.course.overview import current_chapter

    chapters = [chapter for chapter in course.units if chapter.tasks]
    seen = {chapter.number: fingerprint(chapter) for chapter in chapters}
    shown = current_chapter(course, grade(chapters)) or course.chapters[-1]
    while True:
        result = grade([shown])[shown.number]
        footer = (
            f"Tested at {time.strftime('%H:%M:%S')}. Save any exercise to test it; Ctrl-C ends."
        )
        screen = [*chapter_screen(shown, result), ("", ""), *next_steps(shown, result)]
        _draw([*screen, ("", ""), (footer, "dim")], clear=True)
        while not (saved := [c for c in chapters if fingerprint(c) != seen[c.number]]):
            time.sleep(0.4)
        shown = saved[0]
        seen[shown.number] = fingerprint(shown)
