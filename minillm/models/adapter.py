"""A LoRA adapter as PEFT saves it, checked against the model that it is to adapt."""

import logging
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from minillm.backends.lora import Update
from minillm.encodings import decode
from minillm.errors import MinillmError
from minillm.formats.changes import Unchanged
from minillm.formats.folder import TOKENIZER_CONFIG
from minillm.formats.safetensors import open_safetensors, require_floats
from minillm.formats.settings import LARGEST, Settings
from minillm.formats.tensors import StoredTensor
from minillm.formats.text import listing, shown, user_path
from minillm.models.checkpoint import Checkpoint
from minillm.models.family import HEAD
from minillm.models.rope import interleaved_order
from minillm.tokenization.from_folder import read_templates

logger = logging.getLogger(__name__)

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
PREFIX = "base_model.model."
FACTOR = re.compile(r"(.+)\.lora_[AB]\.weight")
MERGE = "Merge it into its base model with PEFT's merge_and_unload, and load the result."

# PEFT's variants of LoRA, and what it trains beside LoRA. New variants, which PEFT switches on
# with a "use_..." or a "..._config", are refused as well.
REFUSED = {
    "use_dora": "DoRA",
    "alora_invocation_tokens": "activated LoRA",
    "lora_bias": "a bias in B",
    "layer_replication": "replicated layers",
    "modules_to_save": "fully trained modules",
    "target_parameters": "LoRA on bare parameters",
    "trainable_token_indices": "trained token embeddings",
}
HARMLESS = (  # honoured, or used only in training
    "use_rslora",
    "runtime_config",
    "megatron_config",
    "eva_config",
    "loftq_config",
    "corda_config",
    "astra_config",
    "lora_ga_config",
)
# PEFT's other ways to initialise an adapter also rewrite the base weights.
PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")


@dataclass(frozen=True)
class Adapter:
    updates: dict[str, Update]  # by the name of the matrix, in the checkpoint's row order
    tables: dict[str, StoredTensor]  # PEFT saves the embedding or head too, if it adapts either


def read_adapter(path: str | os.PathLike[str], checkpoint: Checkpoint) -> Adapter:
    folder = adapter_folder(path)
    unchanged = Unchanged([folder / CONFIG, folder / WEIGHTS])
    settings = Settings.read(folder / CONFIG)
    refuse_variants(settings)
    if not (folder / WEIGHTS).exists() and (folder / "adapter_model.bin").exists():
        raise MinillmError(
            f"{folder} has its adapter only as a pickle, which can run code when it is read. "
            f"Load it with PEFT and call save_pretrained, which writes {WEIGHTS}."
        )
    with unchanged:
        tensors = open_safetensors(folder / WEIGHTS)
    if any(".lora_embedding_" in name for name in tensors):
        raise MinillmError(f"{folder} adapts an embedding, and minillm only linear layers. {MERGE}")
    require_floats(tensors, folder)

    modules = {match[1] for name in tensors if (match := FACTOR.fullmatch(name))}
    updates = {}
    for module in sorted(modules):
        a, b = (tensors.pop(f"{module}.lora_{part}.weight", None) for part in "AB")
        if a is None or b is None:
            raise MinillmError(f"In {folder}, {shown(module)} lacks its lora_A or its lora_B.")
        module = module.removeprefix(PREFIX)
        if checkpoint.architecture.mixture is not None and "experts" in module.split("."):
            raise MinillmError(
                f"{folder} adapts the experts of a mixture, such as {shown(module)}. minillm "
                f"applies LoRA only to attention, routers and dense layers. {MERGE}"
            )
        name = checkpoint.family.usual_name(f"{module}.weight")
        updates[name] = read_update(module, name, a, b, settings, checkpoint)
    tables = take_tables(tensors, settings, checkpoint)
    if tensors:
        raise MinillmError(
            f"{folder} holds tensors that are not plain LoRA: {listing(list(tensors))}. {MERGE}"
        )
    if not updates:
        raise MinillmError(f"{folder / WEIGHTS} holds no LoRA weights. Save the adapter again.")
    mention_other_base(settings, checkpoint)
    mention_own_template(folder, checkpoint)
    return Adapter(updates, tables)


def mention_other_base(settings: Settings, checkpoint: Checkpoint) -> None:
    """Related models have the same shapes, so compare names. Only a hub model has one."""
    base = settings.text("base_model_name_or_path", "")
    cached = re.search(r"/models--[^/]+?--([^/]+)/snapshots/", checkpoint.path.as_posix())
    if not base or not cached:
        return
    if cached[1].lower().removesuffix("-gguf") not in re.split(r"[/\\]|--", base.lower()):
        logger.warning(
            f"The adapter was trained on {shown(base)}, and the model is {cached[1]!r}. If those "
            "differ, it will answer wrongly: give its own base as the model."
        )


def mention_own_template(folder: Path, checkpoint: Checkpoint) -> None:
    """Trainers save the chat template that they used beside the adapter."""
    options = Settings.read(folder / TOKENIZER_CONFIG, optional=True)
    own = read_templates(folder, options).get("default")
    if own and own != checkpoint.read_vocabulary().chat_templates.get("default"):
        logger.warning(
            f"{str(folder)!r} has a chat template of its own, which --lora does not apply. To "
            "chat as the adapter was trained to, give that template as --template FILE."
        )


def mention_unused_adapter(model: Path) -> None:
    """transformers would apply it. We cannot tell whether it has been merged in already."""
    if (model / CONFIG).exists() and (model / WEIGHTS).exists():
        logger.warning(
            f"{str(model)!r} also holds an adapter, which is left out: only --lora applies it."
        )


def adapter_folder(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise MinillmError(f"Give the adapter as the path of its folder, not as {path!r:.60}.")
    folder = user_path(path)
    if folder.name in (CONFIG, WEIGHTS):
        folder = folder.parent
    if not os.path.exists(folder / CONFIG):  # noqa: PTH110 (pathlib's raises on odd names)
        raise MinillmError(
            f"There is no {CONFIG} in {folder}. Give the folder that PEFT's save_pretrained wrote."
        )
    return folder


def refuse_variants(settings: Settings) -> None:
    if settings.text("peft_type").upper() != "LORA":
        raise settings.unsupported("peft_type", 'It runs "LORA" adapters.')
    for name, value in settings.fields.items():
        is_switch = name.startswith("use_") or name.endswith("_config")
        if value and (name in REFUSED or (is_switch and name not in HARMLESS)):
            what = REFUSED.get(name, "a variant of LoRA")
            raise settings.unsupported(name, f"That asks for {what}. {MERGE}")
    if settings.text("bias", "none") != "none":
        raise settings.unsupported("bias", f"That asks for trained biases. {MERGE}")
    if settings.get("init_lora_weights", True) not in PLAIN_INITIALISATIONS:
        raise settings.unsupported("init_lora_weights", MERGE)


def base_matrix(name: str, checkpoint: Checkpoint) -> str:
    """A tied head is stored as the embedding."""
    tied = name == HEAD and name not in checkpoint.tensors
    return checkpoint.family.embedding if tied else name


def mismatch(problem: str, settings: Settings, checkpoint: Checkpoint) -> MinillmError:
    base = settings.text("base_model_name_or_path", "")
    advice = f"It was trained on {shown(base)}." if base else "Use the model it was trained on."
    return MinillmError(
        f"The adapter in {settings.path.parent} does not fit {checkpoint.path}: {problem}. {advice}"
    )


def read_update(
    module: str,
    name: str,
    a: StoredTensor,
    b: StoredTensor,
    settings: Settings,
    checkpoint: Checkpoint,
) -> Update:
    base = checkpoint.tensors.get(base_matrix(name, checkpoint))
    is_table = name in (checkpoint.family.embedding, *checkpoint.family.tables)
    if base is None or len(base.shape) != 2 or is_table:
        raise mismatch(f"the model has no linear layer {shown(module)}", settings, checkpoint)
    ranks, key = setting_for(module, settings, "rank_pattern", "r")
    rank = ranks.integer(key, 8)
    outputs, inputs = base.shape
    if (a.shape, b.shape) != ((rank, inputs), (outputs, rank)):
        problem = (
            f"at rank {rank}, {module} takes an A of {[rank, inputs]} and a B of "
            f"{[outputs, rank]}, and they are {list(a.shape)} and {list(b.shape)}"
        )
        raise mismatch(problem, settings, checkpoint)
    alphas, key = setting_for(module, settings, "alpha_pattern", "lora_alpha")
    alpha = alphas.number(key, 8, least=-LARGEST)
    scale = alpha / (math.sqrt(rank) if settings.flag("use_rslora") else rank)
    update = Update(decode(a.read()), decode(b.read()) * scale)
    if not (np.isfinite(update.a).all() and np.isfinite(update.b).all()):
        raise MinillmError(
            f"In {settings.path.parent}, {module} holds NaN or infinity: its training diverged. "
            "Use an earlier checkpoint."
        )
    if checkpoint.interleaved and name.endswith(("q_proj.weight", "k_proj.weight")):
        # A GGUF file has reordered the rows of W, so the rows of B must follow.
        return Update(update.a, update.b[interleaved_order(outputs, checkpoint.config.head_size)])
    return update


def setting_for(module: str, settings: Settings, patterns: str, name: str) -> tuple[Settings, str]:
    """Where a module's rank or alpha stands: under the first pattern that ends its name, if any."""
    section = settings.section(patterns)
    for pattern in section.fields:
        try:
            if re.match(rf"(.*\.)?({pattern})$", module):
                return section, pattern
        except re.error:
            raise settings.invalid(patterns, "a map from regular expressions to numbers") from None
    return settings, name


def take_tables(
    tensors: dict[str, StoredTensor], settings: Settings, checkpoint: Checkpoint
) -> dict[str, StoredTensor]:
    """Take out the saved embedding and head. PEFT loads them over the model's, and so do we."""
    tables = {}
    for stored_name in list(tensors):
        name = stored_name.removeprefix(PREFIX).replace(".base_layer.", ".")
        name = base_matrix(checkpoint.family.usual_name(name), checkpoint)
        if name in (HEAD, checkpoint.family.embedding):
            tables[name] = tensors.pop(stored_name)
            saved, own = list(tables[name].shape), list(checkpoint.tensors[name].shape)
            if saved != own:
                problem = f"its {name} is {saved}, and the model's is {own}"
                raise mismatch(problem, settings, checkpoint)
    return tables
