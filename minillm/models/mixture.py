"""How files describe and store a mixture of experts, in any family that has one.

A checkpoint holds all the experts of a block in three tensors of three axes, as GGUF does:
`experts.gate_proj.weight` and `experts.up_proj.weight` are [E, F, D], and
`experts.down_proj.weight` is [E, D, F].
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minillm.backends.mixture import StackedExperts, prepare_experts
from minillm.electives.experts import Mixture
from minillm.errors import MinillmError
from minillm.formats.gguf.reader import GGUFFile
from minillm.formats.tensors import StoredTensor
from minillm.formats.text import shown
from minillm.interfaces import Matrix
from minillm.models.reader import Reader

if TYPE_CHECKING:  # only writing a file needs the gguf package
    from gguf import GGUFWriter

ONE_EXPERT = re.compile(r"(.+\.experts)\.(0|[1-9][0-9]{0,8})\.(\w+\.weight)")
GGUF_MODULES = {
    "blk.{}.ffn_gate_inp": "model.layers.{}.mlp.gate",  # the router
    "blk.{}.ffn_gate_exps": "model.layers.{}.mlp.experts.gate_proj",
    "blk.{}.ffn_up_exps": "model.layers.{}.mlp.experts.up_proj",
    "blk.{}.ffn_down_exps": "model.layers.{}.mlp.experts.down_proj",
}
ROUTERS = r".+\.mlp\.gate\.weight"


@dataclass(frozen=True)
class MixtureConfig:
    """The sizes of a model's mixtures."""

    experts: int  # E
    k: int  # how many experts each token uses
    expert_width: int  # F of one expert
    renormalise: bool
    layers: tuple[int, ...]  # those with a mixture. The others have a plain feed-forward step

    def shapes(self, module: str, width: int) -> dict[str, tuple[int, ...]]:
        """The tensors of one mixture, in a model of this width."""
        return {
            f"{module}.gate.weight": (self.experts, width),
            f"{module}.experts.gate_proj.weight": (self.experts, self.expert_width, width),
            f"{module}.experts.up_proj.weight": (self.experts, self.expert_width, width),
            f"{module}.experts.down_proj.weight": (self.experts, width, self.expert_width),
        }

    def idle_weights(self, width: int) -> int:
        """How many weights belong to the experts that a token does not use."""
        return len(self.layers) * (self.experts - self.k) * 3 * self.expert_width * width


def read_mixture(module: str, config: MixtureConfig, read: Reader) -> Mixture:
    router = read.linear(f"{module}.gate")
    names = (f"{module}.experts.{part}_proj.weight" for part in ("gate", "up", "down"))
    gate, up, down = map(read.matrix, names)
    experts = prepare_experts(StackedExperts(gate, up, down, config.experts), read.ops)
    return Mixture(router, experts, config.k, config.renormalise)


def mixture_from_gguf(file: GGUFFile, layers: int) -> MixtureConfig | None:
    """The tensors show which layers have a mixture."""
    metadata = file.metadata
    prefix = metadata.text("general.architecture")
    sparse = tuple(n for n in range(layers) if f"blk.{n}.ffn_gate_inp.weight" in file.tensors)
    if not sparse:
        return None
    experts = metadata.integer(f"{prefix}.expert_count")
    k = metadata.integer(f"{prefix}.expert_used_count", most=experts)
    usual_width = metadata.integer(f"{prefix}.feed_forward_length") // k
    width = metadata.integer(f"{prefix}.expert_feed_forward_length", usual_width)
    renormalise = metadata.flag(f"{prefix}.expert_weights_norm", True)
    return MixtureConfig(experts, k, width, renormalise, sparse)


def add_mixture(writer: "GGUFWriter", config: MixtureConfig) -> None:
    """Write the keys that `mixture_from_gguf` reads."""
    writer.add_expert_count(config.experts)
    writer.add_expert_used_count(config.k)
    writer.add_expert_feed_forward_length(config.expert_width)
    writer.add_expert_weights_norm(config.renormalise)


def stack_experts(tensors: dict[str, StoredTensor], folder: Path) -> dict[str, StoredTensor]:
    """Bring both of transformers' layouts into ours. Nothing is read yet.

    One layout has a matrix for each expert. The other has `gate_up_proj` [E, 2F, D] and
    `down_proj` [E, D, F].
    """
    found: list[tuple[str, StoredTensor]] = []
    separate: dict[str, dict[int, StoredTensor]] = defaultdict(dict)
    for name, tensor in tensors.items():
        module, _, part = name.removesuffix(".weight").rpartition(".")
        is_fused = module.endswith(".experts") and len(tensor.shape) == 3
        if match := ONE_EXPERT.fullmatch(name):
            separate[f"{match[1]}.{match[3]}"][int(match[2])] = tensor
        elif is_fused and part == "gate_up_proj" and tensor.shape[1] % 2 == 0:
            found.append((f"{module}.gate_proj.weight", half_of(tensor, 0)))
            found.append((f"{module}.up_proj.weight", half_of(tensor, 1)))
        else:
            found.append((f"{module}.{part}.weight" if is_fused else name, tensor))
    found += [(name, stacked(name, parts, folder)) for name, parts in separate.items()]
    if len(result := dict(found)) < len(found):
        raise MinillmError(f"{folder} holds its experts in two layouts. Fetch the model again.")
    return result


def half_of(tensor: StoredTensor, half: int) -> StoredTensor:
    """The first or the second half of each expert's rows. [E, 2F, D] -> [E, F, D]"""
    experts, rows, columns = tensor.shape

    def read() -> Matrix:
        data = tensor.read().data.reshape(experts, 2, rows // 2, -1)[:, half]
        return Matrix(tensor.kind, columns, data.copy().reshape(experts * rows // 2, -1))

    return StoredTensor(tensor.kind, (experts, rows // 2, columns), tensor.size // 2, read)


def stacked(name: str, parts: dict[int, StoredTensor], folder: Path) -> StoredTensor:
    """One tensor of three axes, from a matrix for each expert."""
    first = parts[min(parts)]
    for expert in range(len(parts)):
        stored_name = name.replace(".experts.", f".experts.{expert}.")
        if expert not in parts:
            raise MinillmError(f"{folder} lacks {shown(stored_name)}. Fetch the model again.")
        if (parts[expert].kind, parts[expert].shape) != (first.kind, first.shape):
            raise MinillmError(
                f"In {folder}, {shown(stored_name)} differs from the first expert in its shape "
                "or its type. Fetch the model again."
            )
    read = partial(read_stacked, [parts[expert] for expert in range(len(parts))])
    return StoredTensor(first.kind, (len(parts), *first.shape), len(parts) * first.size, read)


def read_stacked(parts: list[StoredTensor]) -> Matrix:
    rows, columns = parts[0].shape
    data = np.empty((len(parts), rows, parts[0].size // rows), np.uint8)
    for expert, part in enumerate(parts):
        data[expert] = part.read().data
    return Matrix(parts[0].kind, columns, data.reshape(len(parts) * rows, -1))
