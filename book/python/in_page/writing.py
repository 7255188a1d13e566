"""A tiny model writes text with the reader's functions swapped in, as under `--mine`."""

from collections.abc import Iterator
from contextlib import ExitStack, chdir
from typing import Any

from minillm.course.catalog import find_course
from minillm.course.exercises.errors import explain_error
from minillm.course.exercises.loading import LEARNER_ERRORS
from minillm.course.grading.results import Result
from minillm.course.mine import Mine, swap_in
from minillm.course.watchdog import all_limits, printing_limit
from minillm.errors import ContextOverflow, MinillmError

from .lines import Steps, Tell
from .stories import STORIES
from .testing import LOAD_SECONDS, save

SECONDS_A_PIECE = 20
NOTHING_RAN = "None of your code ran. This text came from the course's finished functions."


def _names(mine: Mine, *, called: bool) -> list[str]:
    found = mine.tasks(called=called)
    return [f"{number} {name}" for number, names in found.items() for name in names]


def _notes(mine: Mine) -> Iterator[str]:
    for number, result in mine.results.items():
        for task in result.tasks("failed"):
            outcome = "is used anyway" if task in mine.swaps.get(number, {}) else "is left out"
            yield f"Your {task} (chapter {number}) fails its tests, and {outcome}."
    if not mine.tasks(called=True):
        yield NOTHING_RAN


def _write(tell: Tell, steps: Steps, pieces: Iterator[str]) -> None:
    while True:
        steps.begin("run", "Writing", SECONDS_A_PIECE + 5)
        with all_limits(SECONDS_A_PIECE, printed=0):
            piece = next(pieces, None)
        if piece is None:
            return
        tell(type="text", text=piece)


def run(tell: Tell, number: str, prompt: str, work: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """`work` has, by chapter, the reader's "source" and the "result" of its tests."""
    course = find_course()
    chapters = [course.chapter(name) for name in sorted(work)]
    for chapter in chapters:
        save(chapter, work[chapter.number]["source"])
    results = {name: Result.from_json(work[name]["result"]) for name in sorted(work)}
    steps, error = Steps(tell, lambda filename: filename.endswith("/exercise.py")), None
    steps.begin("run", "Loading your code", LOAD_SECONDS)
    with ExitStack() as stack, steps.following(), printing_limit(0):
        # Its warnings name commands for a terminal, so `_notes` words them for the page.
        mine = swap_in(stack, chapters, lambda warning: None, failing_too=True, results=results)
        try:
            if not prompt:
                raise MinillmError("The prompt is empty. Give the model some text to continue.")
            _write(tell, steps, STORIES[number](prompt))
        except ContextOverflow:
            error = "The prompt is too long for this tiny model. Use a sentence or two at most."
        except MinillmError as refusal:
            error = str(refusal)
        except LEARNER_ERRORS as raised:
            with chdir(course.root / "chapters"):  # so that a place reads "03/exercise.py:12"
                where = max((explain_error(raised, c.exercise) for c in chapters), key=len)
            error = f"The model stopped while running on your code. {where}"
    return {
        "used": _names(mine, called=True),
        "unused": _names(mine, called=False),
        "notes": [note for note in _notes(mine) if not (error and note == NOTHING_RAN)],
        "error": error,
    }
