"""A model folder, as transformers saves it, opened as a `Checkpoint`."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from minillm.encodings import FLOAT_TYPES
from minillm.errors import MinillmError
from minillm.formats.folder import CONFIG, require_model, weight_files
from minillm.formats.safetensors import check_tensor_count, open_safetensors, require_floats
from minillm.formats.tensors import StoredTensor
from minillm.formats.text import reading, shown
from minillm.interfaces import Matrix
from minillm.models.checkpoint import Checkpoint
from minillm.models.family import HEAD
from minillm.models.registry import read_config, tokenizer_classes
from minillm.tokenization.from_folder import read_vocabulary


def open_folder(folder: Path) -> Checkpoint:
    with reading(folder):
        require_model(str(folder), sorted(path.name for path in folder.iterdir()))
    family, architecture = read_config(folder / CONFIG)
    tensors: dict[str, StoredTensor] = {}
    for path in weight_files(folder):
        for stored_name, tensor in open_safetensors(path).items():
            name = family.usual_name(stored_name)
            if name in tensors:
                raise MinillmError(f"{folder} holds {shown(name)} twice. Fetch the model again.")
            if not re.fullmatch(family.buffers, name):
                is_transposed = re.fullmatch(family.transposed, name)
                tensors[name] = transposed(tensor) if is_transposed else tensor
        check_tensor_count(len(tensors), folder)
    refuse_packed_weights(tensors, folder)
    require_floats(tensors, folder)
    tensors = family.regroup(tensors, folder)
    tied = resolve_tied_head(tensors, family.embedding, architecture.tied, folder)
    vocabulary = partial(read_vocabulary, folder, tokenizer_classes())
    return Checkpoint(folder, family, replace(architecture, tied=tied), tensors, vocabulary)


def refuse_packed_weights(tensors: dict[str, StoredTensor], folder: Path) -> None:
    """Early GPTQ and AWQ folders say nothing of it in config.json."""
    if any(name.endswith(".qweight") for name in tensors):
        raise MinillmError(
            f"The model in {folder} is quantized with GPTQ or AWQ, which minillm does not read. "
            "Use a GGUF file of it, or the original with --quantize."
        )


def resolve_tied_head(
    tensors: dict[str, StoredTensor], embedding: str, tied: bool, folder: Path
) -> bool:
    """Whether the head is tied, by transformers' rules. If so, only the embedding is kept."""
    if HEAD not in tensors:
        if not tied and embedding in tensors:  # transformers would invent a head
            raise MinillmError(
                f"{folder} has no {HEAD}, so it cannot score tokens. If its head is meant "
                f'to be its embedding, set "tie_word_embeddings" to true in {CONFIG}.'
            )
        return True
    if not tied:
        return False
    head = tensors[HEAD]
    if tensors.setdefault(embedding, head) is not head and not same(tensors[embedding], head):
        return False  # the tensors win over the flag
    del tensors[HEAD]
    return True


def same(a: StoredTensor, b: StoredTensor) -> bool:
    if (a.kind, a.shape) != (b.kind, b.shape) or len(a.shape) != 2:
        return False
    return all(map(np.array_equal, a.read().data, b.read().data))  # by rows, to save memory


def transposed(tensor: StoredTensor) -> StoredTensor:
    def read() -> Matrix:
        source = tensor.read().data.view(f"u{FLOAT_TYPES[tensor.kind].itemsize}")
        result = np.empty(source.shape[::-1], source.dtype)
        for start in range(0, len(source), 8):  # in strips that stay in the CPU's cache
            result[:, start : start + 8] = source[start : start + 8].T
        return Matrix(tensor.kind, len(source), result.view(np.uint8))

    return replace(tensor, shape=tensor.shape[::-1], read=read)
