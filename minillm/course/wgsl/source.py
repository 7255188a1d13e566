"""Finding the functions in a WGSL file, and making a shader that holds only some of them.

Comments and braces are as in C, so the search is the one for C, with another first line.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from minillm.course.c import source as c_source
from minillm.course.c.source import Definition, code_only
from minillm.course.catalog import short_path

_ATTRIBUTE = r"@\w+\s*(?:\([^;{}@]*\))?\s*"
_HEAD = re.compile(rf"(?:{_ATTRIBUTE})*\bfn\s+(\w+)[^;{{}}]*\{{")


def definitions(source: str) -> list[Definition]:
    return c_source.definitions(source, _HEAD)


def definition(source: str, name: str) -> Definition:
    return next(found for found in definitions(source) if found.name == name)


def with_body(source: str, name: str, body: str) -> str:
    old = definition(source, name)
    return old.replaced(source, old.head + body)


def is_blank(found: Definition) -> bool:
    return code_only(found.body).strip() == "}"


def constant(code: str, expression: str) -> int | None:
    """The value of a number, or of a `const` that is one. None for any other expression."""
    name = re.escape(expression.strip())
    named = re.search(rf"\bconst\s+{name}\b[^=;]*=([^;]*);", code)
    number = re.fullmatch(r"\s*(\d+)[iu]?\s*", named[1] if named else expression)
    return int(number[1]) if number else None


def reached(functions: Mapping[str, Definition], roots: Collection[str]) -> set[str]:
    """The names of `roots`, and of all the functions that they call, directly or not."""
    names, waiting = set(), list(roots)
    while waiting:
        name = waiting.pop()
        if name in functions and name not in names:
            names.add(name)
            waiting += re.findall(r"(\w+)\s*\(", code_only(functions[name].body))
    return names


@dataclass(frozen=True)
class Assembled:
    """A shader that begins with the learner's file, whose lines keep their numbers."""

    text: str
    path: Path
    own_lines: int  # the lines after these are not the learner's

    def place(self, line: int) -> str:
        """The line, as a message shows it."""
        code = self.text.split("\n")[line - 1].strip()[:200]
        if line <= self.own_lines:
            return f"{short_path(self.path)}:{line}:  {code}"
        owner = [found.name for found in definitions(self.text) if found.line <= line][-1]
        return f"In the course's {owner}:  {code}"


def assemble(
    source: str, path: Path, others: Mapping[str, Definition], roots: Collection[str]
) -> Assembled:
    """`source`, with only the functions that `roots` need, and `others` in place of its own.

    So an error in one function does not stop those that never call it. The order of functions has
    no meaning in WGSL, so `others` can all go at the end.
    """
    own = definitions(source)
    needed = reached({found.name: found for found in own} | dict(others), roots)
    for found in reversed(own):
        if found.name in others or found.name not in needed:
            source = found.replaced(source, "\n" * found.text.count("\n"))
    added = [found.text for name, found in others.items() if name in needed]
    return Assembled("\n".join([source, *added]), path, source.count("\n") + 1)
