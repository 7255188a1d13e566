"""Writing to any terminal or pipe: notices, tables, and untrusted text such as a model's."""

import errno
import io
import logging
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

# Every escape sequence begins with a control character. Showing those as \xNN makes the sequence
# harmless, however it is split across writes.
_HARMLESS: dict[int, str | None] = {
    code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n"
} | {ord("\r"): None}

_line_is_open = False  # whether the last text given to `write` left the cursor inside a line


def safe(text: str) -> str:
    """`text` with no control characters but tab and newline. Give it to rich only as a `Text`."""
    return text.translate(_HARMLESS)


def prepare_streams() -> None:
    """Let a character that the terminal lacks become "?", and write files and pipes in UTF-8."""
    if sys.stderr is None:  # closed, as by `2>&-`: `print` would send notices to stdout
        sys.stderr = io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keep = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=stream.encoding if keep else "utf-8", errors="replace")


def is_closed_pipe(error: BaseException | None) -> bool:
    """Whether a write failed because its reader has gone. Windows reports that as EINVAL."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def abandon(stream: TextIO) -> None:
    """Discard what cannot be written, or Python would try again on exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write(text: str) -> None:
    """Show `text` on stdout now, with no newline added."""
    global _line_is_open
    print(safe(text), end="", flush=True)
    if text:
        _line_is_open = not text.endswith("\n")


def end_line() -> None:
    """Keep an error message from continuing a half-written line of a terminal."""
    if _line_is_open and sys.stdout is not None and sys.stdout.isatty():
        write("\n")


def fitted(prose: str) -> str:
    """Paragraphs wrapped again for the terminal, which would break long lines inside words."""
    if sys.stdout is None or not sys.stdout.isatty():
        return prose
    width = min(shutil.get_terminal_size().columns, 100)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(wrapper.fill(paragraph) for paragraph in prose.split("\n\n"))


def notice(text: str, end: str = "\n") -> None:
    """A line on stderr. If stderr is a closed pipe, the command carries on without it."""
    try:
        print(safe(text), end=end, file=sys.stderr, flush=True)
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        abandon(sys.stderr)


class Notices(logging.Handler):
    """Shows the library's warnings as notices."""

    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


@contextmanager
def showing_warnings() -> Iterator[None]:
    logger, handler = logging.getLogger("minillm"), Notices(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def muted(text: str, end: str = "\n") -> None:
    """A line on stderr, dimmed where that is a terminal."""
    if not sys.stderr.isatty():
        notice(text, end)
        return
    from rich.console import Console  # it knows each kind of terminal, and is slow to import
    from rich.text import Text

    Console(stderr=True, soft_wrap=True).print(Text(safe(text), style="dim"), end=end)


def table(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """Columns of text to the left, and then of numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if i < text_columns else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
