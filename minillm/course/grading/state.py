"""What a course folder remembers in `.minillm/`: results, hints taken and parity tests passed."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from minillm.course.c.compiling import missing_toolchain
from minillm.course.catalog import Chapter, Course
from minillm.formats.writing import write_whole


def state_file(chapter: Chapter, name: str) -> Path:
    """Where to remember something that is safe to lose."""
    return chapter.root / ".minillm" / f"{chapter.number}-{name}.json"


def remember(path: Path, data: object) -> None:
    with suppress(OSError):  # a read-only course still works
        path.parent.mkdir(exist_ok=True)
        write_whole(path, json.dumps(data).encode())


def fingerprint(chapter: Chapter) -> str:
    """Changes whenever the exercise, its tests or its module does."""
    digest = hashlib.sha256(repr(chapter.c_solution and missing_toolchain()).encode())
    for path in filter(
        None, [chapter.solution, chapter.kernel_solution, *sorted(chapter.folder.glob("*"))]
    ):
        with suppress(OSError):  # a folder, or a file that an editor is just replacing
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _phase_fingerprints(chapters: Sequence[Chapter], phase: int) -> dict[str, str]:
    return {c.number: fingerprint(c) for c in chapters if c.phase == phase and c.tasks}


def _parity_file(course: Course, phase: int) -> Path:
    return course.root / ".minillm" / f"phase{phase}-parity.json"


def remember_parity(course: Course, phase: int, chapters: Sequence[Chapter]) -> None:
    """Note that the phase's parity test has passed on the learner's code for these chapters."""
    remember(_parity_file(course, phase), _phase_fingerprints(chapters, phase))


def parity_passed(course: Course, phase: int) -> bool:
    """Whether it has passed on all of the phase's exercises as they are now."""
    with suppress(OSError, ValueError):
        saved = json.loads(_parity_file(course, phase).read_bytes())
        return bool(saved == _phase_fingerprints(course.chapters, phase))
    return False
