"""`minillm hint`, `demo`, `reset` and `init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minillm.cli import options, terminal
from minillm.course.invocation import command
from minillm.errors import MinillmError

if TYPE_CHECKING:
    from minillm.course.catalog import Chapter

Number = Annotated[
    str, typer.Argument(metavar="NN", help="A chapter: 3, 03, chapters/03, or own-engine.")
]


def _chapter_with_tasks(number: str) -> "Chapter":
    from minillm.course.catalog import find_course

    chapter = find_course().chapter(number)
    if not chapter.tasks:
        demo = command(f"minillm demo {chapter.number}")
        raise MinillmError(f"Chapter {chapter.number} has no exercise. Read it, and run: {demo}")
    return chapter


def hint(
    number: Number,
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="By default, the one to work on next.")
    ] = None,
    answer: Annotated[bool, typer.Option("--answer", help="Show the task's solution.")] = False,
) -> None:
    """Get a hint for a task, and a stronger one each time that you ask."""
    from minillm.course.exercises import stubs
    from minillm.course.grading.runner import grade
    from minillm.course.hints import take_hint

    chapter = _chapter_with_tasks(number)
    if task is None:
        unfinished = grade([chapter])[chapter.number].unfinished
        if unfinished is None:
            compare = command(f"minillm hint {chapter.number} TASK --answer")
            print(f"Every task of {chapter.label.lower()} passes. Compare with ours: {compare}")
            return
        task = unfinished.task
    chosen = chapter.task(task)
    if answer:
        terminal.write(stubs.answer(chapter, chosen))
        return
    hints, asked = take_hint(chapter, chosen)
    for index, text in enumerate(hints, start=1):
        if index == asked or asked > len(hints):  # after the last, show them all again
            heading = f"{chosen.name}, hint {index} of {len(hints)}"
            terminal.write(f"{heading}\n{terminal.fitted(text)}\n\n")
    again = command(f"minillm hint {chapter.number} {chosen.name}")
    print(f"Another hint: {again}" if asked < len(hints) else f"The answer: {again} --answer")


def demo(
    number: Number,
    mine: options.Mine = None,
    solution: Annotated[
        bool, typer.Option("--solution", help="Run on the finished modules alone.")
    ] = False,
) -> None:
    """Run a chapter's demo on your code from that chapter and the earlier ones."""
    from contextlib import nullcontext

    from minillm.course.catalog import find_course
    from minillm.course.demo import after_demo, run_demo, run_project_demo
    from minillm.course.mine import running_mine

    course = find_course()
    chapter = course.chapter(number)
    so_far = ",".join(unit.number for unit in course.leading_to(chapter))
    finished = solution or not chapter.tasks
    if chapter.standalone:
        if mine not in (None, "all") and course.chapter(str(mine)) != chapter:
            raise MinillmError(f"{chapter.label} uses no chapter's code. Leave out --mine.")
        for piece in run_project_demo(chapter, terminal.notice, solution):
            terminal.write(piece)
        return
    code = nullcontext() if finished else running_mine(mine or so_far, terminal.notice, course)
    with code as learner:
        for piece in run_demo(chapter):
            terminal.write(piece)
        terminal.write("\n")
    if last_line := after_demo(course, chapter, learner.results if learner else {}):
        terminal.notice(last_line)


def reset(number: Number) -> None:
    """Put a chapter's blank exercise back. Your work is kept beside it."""
    from minillm.course.catalog import short_path
    from minillm.course.layout import reset_exercise

    chapter = _chapter_with_tasks(number)
    try:
        backups = reset_exercise(chapter)
    except OSError as error:
        raise MinillmError(
            f"Cannot write in {short_path(chapter.folder)}: {error.strerror}. Your work is "
            "intact. Check the folder's permissions and the free space, and try again."
        ) from None
    for backup in backups:
        terminal.write(f"Your work is kept in {short_path(backup)}\n")
    print(f"{chapter.label}: the exercise is blank{' again' if backups else ''}.")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the course.")],
    update: Annotated[
        bool, typer.Option("--update", help="Also refresh the files that you have not changed.")
    ] = False,
) -> None:
    """Lay the course out in a folder. No file that you have changed is ever overwritten."""
    from minillm.course.layout import lay_out
    from minillm.formats.text import user_path

    try:
        changes = lay_out(user_path(folder), update=update)
    except OSError as error:
        raise MinillmError(
            f"Cannot lay the course out in {folder}: {error.strerror}. Choose a folder that you "
            "can write to, with 30 MB free."
        ) from None
    lines = [f"{folder}: {len(changes.added)} files added, {len(changes.refreshed)} refreshed."]
    if changes.removed:
        lines.append(f"Old pages of the manual were removed: {', '.join(changes.removed)}")
    if changes.outdated:
        lines.append(f"{len(changes.outdated)} have newer versions: add --update to take them.")
    if changes.kept:
        lines += ["These are yours, and stay as they are:", *(f"  {n}" for n in changes.kept)]
    lines.append(f"Change to that folder, and start with {Path('chapters', '00', 'README.md')}.")
    terminal.write("\n".join(lines) + "\n")
