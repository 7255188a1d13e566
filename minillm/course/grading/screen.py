"""A chapter's results and the next steps, as lines for the terminal."""

import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from minillm.course.catalog import Chapter, short_path
from minillm.course.grading.results import Result, State, Verdict
from minillm.course.invocation import command

Line = tuple[str, str]  # text, and its colour: "green", "red", "bold" or ""
WIDTH = 80
PRINTED_LINES, PRINTED_WIDTH = 20, 160
MARKS: dict[State, str] = {"done": "✓", "failed": "✗", "not started": "·"}


def encodable(text: str, encoding: str | None) -> str:
    """`text` in characters that the terminal has."""
    try:
        text.encode(encoding or "utf-8")
    except UnicodeEncodeError:
        plain = text.translate(
            str.maketrans({"✓": "+", "✗": "x", "·": "-", "√": "sqrt ", "−": "-"})
        )
        return plain.encode("ascii", "replace").decode()
    return text


def excerpt(printed: str) -> str:
    """The start of what a task printed, however many lines there are and however long."""
    lines = printed.splitlines()
    kept = [
        s if len(s) <= PRINTED_WIDTH else s[:PRINTED_WIDTH] + "…" for s in lines[:PRINTED_LINES]
    ]
    if len(lines) > PRINTED_LINES:
        kept.append("… and more; -s shows it")
    return "\n".join(kept)


def _folded(line: str, width: int) -> list[str]:
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def _paragraphs(head: str, message: str, colour: str = "") -> Iterator[Line]:
    """`message` in a column beside `head`. Lines that hold code or data are not folded.

    If one of those would not fit, the column goes below `head`, where it has more room.
    """
    widest = max((len(line) for line in message.splitlines() if "  " in line), default=0)
    if len(head) > 4 and len(head) + widest > WIDTH:
        yield head.rstrip(), colour
        head, colour = " " * 4, ""
    for line in message.splitlines():
        is_prose = "  " not in line
        for part in _folded(line, WIDTH - len(head)) if is_prose else [line]:
            yield head + "".join(c if c.isprintable() else "?" for c in part), colour
            head, colour = " " * len(head), ""


def _listing(head: str, names: list[str], separator: str, colour: str) -> Iterator[Line]:
    text = separator.join(name.replace(" ", "\0") for name in names)  # fold between names only
    for line in textwrap.wrap(text, WIDTH, initial_indent=head, subsequent_indent=" " * len(head)):
        yield line.replace("\0", " "), colour


def chapter_screen(chapter: Chapter, result: Result) -> Iterator[Line]:
    done, waiting = result.tasks("done"), result.tasks("not started")
    count = f"{len(done)} of {len(result.verdicts)} tasks done"
    yield f"{chapter.label} · {chapter.title}".ljust(WIDTH - len(count)) + count, "bold"
    for problem in result.problems:
        yield from _paragraphs("  ! ", problem, "red")
    yield from _listing("  ", [f"✓ {name}" for name in done], "   ", "green")
    first_with: dict[str, str] = {}  # the first task that failed with each message
    column = max(map(len, ["it printed:", *result.tasks("failed")])) + 6
    for verdict in result.verdicts:
        if verdict.state == "failed":
            first = first_with.setdefault(verdict.message, verdict.task)
            message = verdict.message if first == verdict.task else f"As for {first}, above."
            yield from _paragraphs(f"  ✗ {verdict.task}".ljust(column), message, "red")
            if verdict.printed:
                yield from _paragraphs("    it printed:".ljust(column), verdict.printed)
    if waiting:
        names = [*waiting[:-1], f"{waiting[-1]}: not started"]
        yield from _listing("  · ", names, ", ", "")


def _between_parts(chapter: Chapter, result: Result, upcoming: Verdict) -> Iterator[Line]:
    """When one part of a named unit is done and the next is not begun, say so."""
    done = tuple(result.tasks("done"))
    for number, (part, following) in enumerate(pairwise(chapter.parts), start=1):
        if done[-len(part.tasks) :] == part.tasks and upcoming.state == "not started":
            demo = command(f"minillm demo {chapter.number}")
            yield f"Part {number} is done. Run a real model on it: {demo}", "green"
            yield f"Part {number + 1} comes after chapter {following.after}.", "bold"


def next_steps(chapter: Chapter, result: Result, given: Path | None = None) -> Iterator[Line]:
    """`given` is the file that was graded in the place of the chapter's exercise, if any."""
    folder = short_path(chapter.folder)
    if verdict := result.unfinished:
        yield from _between_parts(chapter, result, verdict)
        is_given = given is not None and Path(verdict.file).stem == given.stem
        where = short_path((given.parent if given and is_given else chapter.folder) / verdict.file)
        yield f"Next: {verdict.task}, {where}:{verdict.line}", "bold"
        if len(result.tasks("not started")) == len(chapter.tasks):
            yield f"The lesson: {Path(folder, 'README.md').as_posix()}", ""
            yield f"See the tests pass: {command(f'pytest {folder} --solution')}", ""
        yield f"Stuck? {command(f'minillm hint {chapter.number}')}", ""
    elif result.problems:
        yield "Next: fix the line marked ! above.", "bold"
    elif len(result.verdicts) == len(chapter.tasks):
        demo = command(f"minillm demo {chapter.number}")
        yield f"All done. Run a model on your code: {demo}", "bold"
