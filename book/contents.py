"""Which pages the book has, and their order. Paths are relative to the top of the repository."""

from dataclasses import dataclass
from pathlib import Path

from minillm.course.catalog import Chapter, Course

HOME, MAP, NOTEBOOKS = Path("README.md"), Path("PHASES.md"), Path("notebooks")
PROJECT, ELECTIVES = "Optional project", "Optional electives"


@dataclass(frozen=True)
class Entry:
    """A line of the navigation."""

    source: Path
    label: str = ""  # without one, the page's own title is used
    notebooks: tuple[Path, ...] = ()  # they are listed under it


def lesson_of(unit: Chapter) -> Path:
    return Path("chapters", unit.number, "README.md")


def files_matching(course: Course, pattern: str) -> tuple[Path, ...]:
    return tuple(path.relative_to(course.root) for path in sorted(course.root.glob(pattern)))


def contents(course: Course) -> dict[str, list[Entry]]:
    """The entries under each heading of the navigation."""
    headings = {0: "Start here"} | {n: f"{n} · {title}" for n, title in course.phases.items()}
    groups: dict[str, list[Entry]] = {heading: [] for heading in headings.values()}
    groups |= {PROJECT: [], ELECTIVES: []}

    groups["Start here"].append(Entry(MAP))
    for unit in course.units:
        if unit.parts:
            heading, label = PROJECT if unit.standalone else ELECTIVES, unit.title
        else:
            heading, label = headings[unit.phase], f"{unit.number} {unit.title}"
        notebooks = files_matching(course, f"notebooks/{unit.number}_*.ipynb")
        groups[heading].append(Entry(lesson_of(unit), label, notebooks))

    groups["Manual"] = [Entry(page) for page in (*_manual(course), NOTEBOOKS)]
    return groups


def _manual(course: Course) -> list[Path]:
    """In the order of the README's table. Pages that the table leaves out come last."""
    readme = (course.root / HOME).read_text(encoding="utf-8")

    def position(page: Path) -> int:
        found = readme.rfind(f"]({page.as_posix()})")  # the table is at the end
        return found if found >= 0 else len(readme)

    return sorted(files_matching(course, "docs/*.md"), key=position)
