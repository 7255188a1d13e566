"""One safetensors file, as tensors that are read only when they are asked for."""

from functools import partial
from pathlib import Path
from typing import BinaryIO

from minillm.encodings import FLOAT_TYPES
from minillm.errors import MinillmError
from minillm.formats.changes import Unchanged
from minillm.formats.limits import MAX_HEADER_BYTES, MAX_TENSORS
from minillm.formats.tensors import StoredTensor, read_tensor
from minillm.formats.text import parse_json, reading, refuse_lfs_pointer, shown

FETCH_AGAIN = "Delete it and fetch it again."


def open_safetensors(path: Path) -> dict[str, StoredTensor]:
    """Tensors of every type are listed, so that the caller can skip the ones it never uses.

    The library checks the file. We read the bytes ourselves, since NumPy has no BF16 to read into.
    """
    unchanged = Unchanged([path])
    with unchanged, reading(path), path.open("rb") as file:
        header_size = read_header_size(file, path)
        check_header(path)
        header = parse_json(file.read(header_size).decode("utf-8", "replace"), path)
    header.pop("__metadata__", None)
    check_tensor_count(len(header), path)
    tensors = {}
    for name, entry in header.items():
        kind, shape = entry["dtype"].lower(), tuple(entry["shape"])
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        read = partial(read_tensor, path, unchanged, start, kind, shape)
        tensors[name] = StoredTensor(kind, shape, end - start, read)
    return tensors


def deletable(path: Path) -> Path:
    """In the hub's cache a file is a link. Deleting only the link would keep the damaged file."""
    return path.resolve() if path.is_symlink() else path


def read_header_size(file: BinaryIO, path: Path) -> int:
    """A safetensors file begins with the length of its header, and then the header, in JSON."""
    start = file.read(64)
    file.seek(8)
    refuse_lfs_pointer(start, path)
    if len(start) > 8 and start[8:9] not in b"{ \t\r\n":
        raise MinillmError(f"{deletable(path)} is not a safetensors file. {FETCH_AGAIN}")
    header_size = int.from_bytes(start[:8], "little")
    if len(start) > 8 and header_size > MAX_HEADER_BYTES:
        raise MinillmError(
            f"{path} claims a header of {header_size:,} bytes, and the limit is "
            f"{MAX_HEADER_BYTES:,}. It is probably damaged. {FETCH_AGAIN}"
        )
    if 8 + header_size > path.stat().st_size:
        raise MinillmError(f"{deletable(path)} is cut off inside its header. {FETCH_AGAIN}")
    return header_size


def check_header(path: Path) -> None:
    """The tensors' types, shapes and offsets must agree, and must cover the file exactly."""
    try:
        from safetensors import SafetensorError, safe_open
    except ModuleNotFoundError:  # in a web page, which has only the book's own tiny models
        return
    try:
        safe_open(path, framework="numpy", backend="pread")
    except SafetensorError as error:
        if "not fully covered" in str(error):
            problem = "is cut off: its size is not what its header promises"
        else:
            problem = f"has a damaged header ({str(error)[:200]!r})"
        raise MinillmError(f"{deletable(path)} {problem}. {FETCH_AGAIN}") from None


def check_tensor_count(count: int, path: Path) -> None:
    if count > MAX_TENSORS:
        raise MinillmError(f"{path} lists {count:,} tensors, and the limit is {MAX_TENSORS:,}.")


def require_floats(tensors: dict[str, StoredTensor], path: Path) -> None:
    for name, tensor in tensors.items():
        if tensor.kind not in FLOAT_TYPES:
            raise MinillmError(
                f"In {path}, {shown(name)} is stored as {tensor.kind.upper()}, and minillm reads "
                "safetensors in F32, F16 and BF16. Use a copy in one of those, or a GGUF file."
            )
