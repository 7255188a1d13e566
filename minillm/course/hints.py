"""A chapter's `hints.md`, handed out one hint at a time."""

import json
import re
from contextlib import suppress

from minillm.course.catalog import Chapter, Task
from minillm.course.grading.state import remember, state_file


def read_hints(chapter: Chapter) -> dict[str, list[str]]:
    """By task. A task is a `## name` heading, and each of its hints a `###` heading."""
    text = chapter.supplied("hints.md").read_text(encoding="utf-8")
    hints = {}
    for section in re.split(r"^## ", text, flags=re.MULTILINE)[1:]:
        heading, *parts = re.split(r"^### .*", section, flags=re.MULTILINE)
        hints[heading.strip()] = [part.strip() for part in parts]
    return hints


def take_hint(chapter: Chapter, task: Task) -> tuple[list[str], int]:
    """The task's hints, and how many the learner has asked for now, this time included."""
    hints, path = read_hints(chapter)[task.name], state_file(chapter, f"hints-{task.name}")
    asked = 0
    with suppress(OSError, ValueError, TypeError):
        asked = max(0, int(json.loads(path.read_bytes())))
    remember(path, asked + 1)
    return hints, asked + 1
