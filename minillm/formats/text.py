"""Text and JSON files, as people save them: with a BOM, with CRLF, or in UTF-16."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minillm.errors import MinillmError
from minillm.formats.limits import MAX_JSON_BYTES, MAX_NESTING

LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path as it was typed, with `~` expanded where no shell has done so."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~nobody")


def present(path: Path) -> bool:
    """A broken link counts, so that it is reported and not taken for a file that was left out."""
    return os.path.lexists(path)


def visible_files(folder: Path, suffix: str) -> list[Path]:
    """Hidden files are skipped: on other disks, macOS adds a `._` file beside each file."""
    files = folder.glob("[!.]*")
    return sorted(file for file in files if file.suffix.lower() == suffix)


def shown(text: str) -> str:
    """A name for a message. It may come from a file, so it is quoted and cut short."""
    return repr(text if len(text) <= 120 else text[:117] + "...")


def listing(names: Sequence[str], most: int = 3) -> str:
    first = ", ".join(map(shown, names[:most]))
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the system's error about reading `path` into a message."""
    try:
        yield
    except FileNotFoundError:
        if path.is_symlink():
            raise MinillmError(
                f"{path} is a link to a file that is missing. Fetch the model again, or copy it "
                "out of the hub's cache with `cp -rL`, which follows links."
            ) from None
        raise MinillmError(f"There is no file {path}. Check the path.") from None
    except OSError as error:
        if os.path.isdir(path):  # noqa: PTH112 (pathlib's can raise again)
            raise MinillmError(f"{path} is a folder, where a file is needed.") from None
        raise MinillmError(f"Cannot read {path}: {error.strerror or error}.") from None


def refuse_lfs_pointer(start: bytes, path: Path) -> None:
    """Stop if a file that begins with `start` is a Git LFS pointer to the real file."""
    if start.startswith(LFS_POINTER):
        raise MinillmError(
            f"{path} is a Git LFS pointer, and not the file that it points to. "
            "Install Git LFS and run `git lfs pull` in its folder."
        )


def decode_text(data: bytes, source: object, encoding: str | None = None) -> str:
    """The text in `data`, without a byte-order mark and with every line ending in "\\n"."""
    encoding = encoding or json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:  # old code pages cannot be told apart, so none is guessed
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise MinillmError(
            f"{source} is not {encoding.removesuffix('-sig').upper()} text: byte "
            f"0x{error.object[error.start]:02x} on line {line} is not valid. Save it as UTF-8."
        ) from None
    if "\0" in text:
        raise MinillmError(f"{source} holds zero bytes, so it is not text. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    """The text in a file, or on standard input if `path` is "-"."""
    if os.fspath(path) == "-":
        return decode_text(sys.stdin.buffer.read() if sys.stdin else b"", "Standard input")
    path = user_path(path)
    with reading(path):
        return decode_text(path.read_bytes(), path)


def nests_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return False
        level = []
        for container in containers:
            level.extend(container.values() if type(container) is dict else container)  # type: ignore[arg-type]
    return True


def parse_json(text: str, source: object) -> Any:
    too_deep = f"{source} nests lists or objects more than {MAX_NESTING} deep, which is the limit."
    if not text.strip():
        raise MinillmError(f"{source} is empty, where JSON is needed.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise MinillmError(too_deep) from None
    except ValueError as error:
        raise MinillmError(
            f"{source} is not valid JSON ({error}). Fix it, or fetch it again if it was cut off."
        ) from None
    if nests_too_deep(value):
        raise MinillmError(too_deep)
    return value


def read_json(path: str | os.PathLike[str]) -> Any:
    """The value in a JSON file."""
    path = user_path(path)
    with reading(path):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise MinillmError(
                f"{path} is over {MAX_JSON_BYTES // 2**20} MiB, which is the limit for a JSON file."
            )
        data = path.read_bytes()
    refuse_lfs_pointer(data, path)
    return parse_json(decode_text(data, path), path)
