"""A chapter's payoff: its `demo.py`, run on the model and backend of its route."""

import math
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path

from minillm.course.catalog import Chapter, Course, short_path
from minillm.course.grading.results import Result
from minillm.course.grading.runner import grade
from minillm.course.invocation import command
from minillm.course.standalone.running import run_alone
from minillm.course.standalone.source import quote
from minillm.engine import load
from minillm.errors import MinillmError
from minillm.formats.text import read_text

REAL_MODEL_SECONDS = 1800  # of CPU time, on all cores together


def run_demo(chapter: Chapter) -> Iterator[str]:
    """The demo's text, a piece at a time."""
    script, options = chapter.supplied("demo.py"), dict(chapter.route)
    model = options.pop("model")
    folder = chapter.root / model
    engine = load(folder if folder.exists() else model, **options)
    yield from runpy.run_path(str(script))["demo"](engine)


def after_demo(course: Course, chapter: Chapter, results: dict[str, Result]) -> str | None:
    """The last line of a demo, which says what to do next. `results` are of the code that ran."""
    # A demo describes what right code does, and has pushed the first warnings off the screen.
    if failing := [number for number, result in results.items() if result.tasks("failed")]:
        test = command(f"pytest {short_path(course.chapter(failing[0]).folder)}")
        return f"Some of your tasks fail, so this output may be wrong. See why:\n  {test}"
    result = results.get(chapter.number)
    if result is None or result.unfinished:
        return f"The lesson: {short_path(chapter.folder / 'README.md')}"
    if chapter not in course.chapters[:-1]:
        return None
    following = course.chapters[course.chapters.index(chapter) + 1]
    return f"The next chapter: {short_path(following.folder / 'README.md')}"


def _parts_to_run(project: Chapter, say: Callable[[str], None]) -> int:
    """How many of the project's parts the learner has written, each up to its last stage."""
    verdicts = {verdict.task: verdict for verdict in grade([project])[project.number].verdicts}
    test = command(f"pytest {short_path(project.folder)}")
    for ready, part in enumerate(project.parts):
        stages = [verdicts[name] for name in part.tasks]
        if stages[-1].state == "not started" or any(stage.unsafe for stage in stages):
            if not ready:
                ours = command(f"minillm demo {project.number} --solution")
                raise MinillmError(
                    f"Your file cannot write text yet. See what is missing: {test}\n"
                    f"Or run the model answer: {ours}"
                )
            say(f"Part {ready + 1} comes after chapter {part.after}, and is not ready to run.")
            return ready
        if any(stage.state != "done" for stage in stages):
            say(f"Part {ready + 1} fails its tests, and is used anyway. See why: {test}")
    return len(project.parts)


def run_project_demo(project: Chapter, say: Callable[[str], None], solution: bool) -> Iterator[str]:
    """The demo of a standalone project, on the learner's file or on the model answer."""
    script, path = project.supplied("demo.py"), project.solution if solution else project.exercise
    parts = len(project.parts) if solution else _parts_to_run(project, say)
    source = read_text(path)

    def generate(folder: Path, prompt: str, max_tokens: int) -> str:
        call = "text", (folder, prompt, max_tokens)
        (outcome,) = run_alone(
            source,
            path,
            [call],
            with_tokenizers=parts > 1,
            seconds=REAL_MODEL_SECONDS,
            memory=math.inf,
        )
        if outcome.error:
            where = f"\n{quote(source, path, outcome.line)}" if outcome.line else ""
            raise MinillmError(f"Your file stopped on the real model. {outcome.error}{where}")
        return str(outcome.value)

    say(f"Running {short_path(path)} in a process that cannot import minillm.")
    yield from runpy.run_path(str(script))["demo"](generate, parts)
