"""Finding the functions in a C file, even in one that does not compile, and exchanging them."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

BLANK_BODY = "abort();"
LEARNERS_FILE = "exercise.c"  # what the compiler is told to call the learner's lines

_NOT_CODE = re.compile(r"""/\*(?s:.*?)\*/|//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_OTHER_BRANCHES = re.compile(r"^[ \t]*#\s*el(?s:.*?)#\s*endif", re.MULTILINE)
_HEAD = re.compile(
    r"^[ \t]*(?!(?:if|for|while)\b)"  # as in Python's `for i in range(n) {`
    r"(?:__attribute__.*\)\) )?(?:\w+[\s*]+)+(?!(?:if|for|while|switch)\b)"
    r"(\w+)\s*\([^;{}]*\)\s*\{",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Definition:
    name: str
    start: int  # where in the file it begins
    line: int
    head: str  # up to and including the opening brace
    body: str  # the rest, with the closing brace
    balanced: bool  # whether its braces pair up. If not, where it ends is a guess

    @property
    def text(self) -> str:
        return self.head + self.body

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def last_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def is_blank(self) -> bool:
        return "".join(_hide(_NOT_CODE, self.body).split()) == BLANK_BODY + "}"

    @property
    def brace_fault(self) -> str:
        """What to tell the learner if the function is not `balanced`."""
        return f"In {self.name}, not every {{ has its }}, or the other way round."

    def replaced(self, source: str, text: str) -> str:
        """`source`, the file in which this function was found, with `text` in its place."""
        return source[: self.start] + text + source[self.end :]


def _hide(pattern: re.Pattern[str], text: str) -> str:
    """Turn every match into spaces, so that all else stays where it is."""
    return pattern.sub(lambda match: re.sub(r".", " ", match[0]), text)


def code_only(text: str) -> str:
    """`text` with its comments and strings turned into spaces."""
    return _hide(_NOT_CODE, text)


def _body_length(code: str) -> tuple[int, bool]:
    """`code` runs from just inside a function's opening brace to the next function."""
    braces = _hide(_DIRECTIVE, _hide(_OTHER_BRANCHES, code))  # branches may each open a loop
    if braces.count("}") == braces.count("{") + 1:
        depth = 1
        for brace in re.finditer(r"[{}]", braces):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return brace.end(), True
    unindented = re.search(r"\n\w", braces)
    return len(code[: unindented.start() if unindented else None].rstrip()), False


@functools.lru_cache(maxsize=8)
def definitions(source: str, first_line: re.Pattern[str] = _HEAD) -> list[Definition]:
    code = _hide(_NOT_CODE, source)
    heads = list(first_line.finditer(_hide(_DIRECTIVE, code)))
    found = []
    for head, limit in zip(heads, [*(h.start() for h in heads[1:]), len(code)], strict=False):
        start, inside = head.span()
        length, balanced = _body_length(code[inside:limit])
        line, body = source.count("\n", 0, start) + 1, source[inside : inside + length]
        found.append(Definition(head[1], start, line, source[start:inside], body, balanced))
    return found


def definition(source: str, name: str) -> Definition:
    return next(found for found in definitions(source) if found.name == name)


def with_body(source: str, name: str, body: str) -> str:
    old = definition(source, name)
    return old.replaced(source, old.head + body)


def at_line(line: int, file: str = LEARNERS_FILE) -> str:
    """Tells the compiler where the text that follows came from."""
    return f'\n#line {line} "{file}"\n'


def splice(source: str, finished: str, rewrite: Callable[[Definition, str], str]) -> str:
    """`source`, with `rewrite(its version, the finished text)` for each function of `finished`.

    Any that `source` has lost is put back, and the rest of `source` keeps its line numbers.
    """
    ours = {d.name: at_line(d.line, "finished.c") + d.text for d in definitions(finished)}
    theirs = [d for d in definitions(source) if d.name in ours]
    lost = [name for name in ours if all(d.name != name for d in theirs)]
    order, parts, position = list(ours), [at_line(1)], 0
    for found in theirs:
        parts.append(source[position : found.start])
        while lost and order.index(lost[0]) < order.index(found.name):
            parts.append(ours[lost.pop(0)])
        parts += [rewrite(found, ours[found.name]), at_line(found.last_line)]
        position = found.end
    return "".join([*parts, source[position:], *(ours[name] for name in lost), "\n"])
