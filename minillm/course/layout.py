"""Writing the course's files into a learner's folder, without ever losing one of theirs."""

import hashlib
import itertools
import json
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from minillm.course.catalog import PACKAGE, Chapter, read_course
from minillm.course.exercises.stubs import holds_stub, stub_files
from minillm.formats.writing import write_whole

PARTS = (
    *("chapters", "docs", "notebooks", "reference", "tests/conftest.py", "tests/parity"),
    *("PHASES.md", "README.md", "pytest.ini", "run.py"),
)
MANIFEST = ".minillm-course.json"  # what we wrote, so that we can tell what the learner changed
MANIFEST_FORMAT = 1


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # --update would refresh these
    kept: list[str] = field(default_factory=list)  # the learner's, though ours has changed
    removed: list[str] = field(default_factory=list)  # pages that the manual no longer has


def material() -> dict[str, bytes]:
    """Every file of a fresh course, by its path within it."""
    packed = PACKAGE / "course" / "material"
    root = packed if packed.is_dir() else PACKAGE.parent  # a clone is its own material
    files = {}
    for part in PARTS:
        for path in (root / part, *(root / part).rglob("*")):
            name = path.relative_to(root)
            litter = any(p.startswith((".", "__pycache__")) or ".bak" in p for p in name.parts)
            if path.is_file() and not litter:
                files[name.as_posix()] = path.read_bytes()
    for chapter in read_course(root).units:  # a clone's exercises may hold somebody's answers
        for file, stub in stub_files(chapter).items():
            files[f"chapters/{chapter.number}/{file}"] = stub.encode()
    return files


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)


def _retired_pages(folder: Path, written: dict[str, str], files: dict[str, bytes]) -> list[str]:
    """The pages that we wrote, that the learner has not changed, and that the manual has dropped.

    Other old files stay, because a test or a notebook that the learner has changed may need them.
    """
    dropped = written.keys() - files.keys()
    pages = {f"docs/{path.name}": path for path in sorted(folder.glob("docs/*.md"))}
    return [
        name
        for name, path in pages.items()
        if name in dropped and path.is_file() and _digest(path.read_bytes()) == written[name]
    ]


def lay_out(folder: Path, *, update: bool) -> Changes:
    """Add the files that are missing. With `update`, also refresh those still as we left them."""
    written: dict[str, str] = {}
    with suppress(OSError, ValueError, LookupError, TypeError):  # then every file is the learner's
        written = dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    changes, files = Changes(), material()
    try:
        for name, content in files.items():
            path, ours = folder / name, _digest(content)
            theirs = _digest(path.read_bytes()) if path.exists() else None
            if theirs is None:
                changes.added.append(name)
                _write(path, content)
            elif theirs != ours:
                if theirs != written.get(name):
                    if ours != written.get(name):
                        changes.kept.append(name)
                    continue
                if not update:
                    changes.outdated.append(name)
                    continue
                changes.refreshed.append(name)
                _write(path, content)
            written[name] = ours
        for name in _retired_pages(folder, written, files) if update else ():
            (folder / name).unlink()
            del written[name]
            changes.removed.append(name)
    finally:
        manifest = {"format": MANIFEST_FORMAT, "python": sys.executable, "files": written}
        _write(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    return changes


def reset_exercise(chapter: Chapter) -> list[Path]:
    """Put the stubs back, and return the new backups that hold what was there."""
    backups = []
    for name, stub in stub_files(chapter).items():
        path = chapter.folder / name
        if path.exists() and not holds_stub(path, stub):
            backups.append(_back_up(path))
        _write(path, stub.encode())
    return backups


def _back_up(path: Path) -> Path:
    content, numbers = path.read_bytes(), itertools.count(1)
    while True:
        backup = path.with_name(f"{path.name}.{next(numbers)}.bak")
        with suppress(FileExistsError):
            backup.touch(exist_ok=False)  # claims the name, even if another process wants it too
            break
    try:
        write_whole(backup, content)
    except BaseException:  # an empty backup would look like lost work
        backup.unlink()
        raise
    return backup
