"""`minillm inspect`: what is in a model, without loading it."""

import json
import re
from collections import Counter
from typing import Annotated, Any

import typer

from minillm.cli import options, terminal
from minillm.errors import MinillmError

EveryTensor = Annotated[bool, typer.Option("--tensors", help="List each layer's tensors apart.")]
Named = Annotated[
    str | None, typer.Option("--model", "-m", metavar="MODEL", help="The same as giving MODEL.")
]


def inspect(
    model: options.Source = options.DEFAULT_MODEL,
    every_tensor: EveryTensor = False,
    as_json: options.Json = False,
    named: Named = None,
    revision: options.Revision = None,
) -> None:
    """Show a model's architecture, tensors, types and sizes."""
    from minillm.models.inspection import describe
    from minillm.models.opening import open_checkpoint

    if named is not None:
        if model not in (options.DEFAULT_MODEL, named):
            raise MinillmError("There are two models. Give one, with or without -m.")
        model = named
    facts = describe(open_checkpoint(model, revision))
    if as_json:
        print(json.dumps(facts))
        return
    sections = model, summary(facts), type_table(facts), tensor_table(facts, every_tensor)
    terminal.write("\n\n".join(sections) + "\n")


def summary(facts: dict[str, Any]) -> str:
    from minillm.formats.progress import megabytes

    context = f"{facts['max_context']:,} tokens"
    for window, layers in Counter(filter(None, facts["windows"])).items():
        context += f", with a window of {window:,} in {layers} layers"
    per_token, longest = facts["kv_bytes_per_token"], facts["max_context"]
    kept = sum(min(window or longest, longest) for window in facts["windows"])  # in all layers
    rows = {
        "Architecture": "{family}, {layers} layers".format_map(facts),
        "Width": "{width:,}, feed-forward {feed_forward_width:,}".format_map(facts),
        "Heads": "{heads} query and {kv_heads} key/value, of size {head_size}".format_map(facts),
        "Vocabulary": f"{facts['vocab_size']:,}, head {'tied' if facts['tied_head'] else 'untied'}",
        "Context": context,
        "Weights": f"{facts['weights']:,} in {megabytes(facts['bytes'])}",
        "KV cache": f"{per_token:,} bytes a token, "
        f"{megabytes(per_token * kept // facts['layers'])} when full",
    }
    if mixture := facts["mixture"]:
        rows |= mixture_rows(mixture, facts)
    return terminal.table(list(rows.items()), text_columns=2)


def mixture_rows(mixture: dict[str, Any], facts: dict[str, Any]) -> dict[str, str]:
    sparse, layers = len(mixture["layers"]), facts["layers"]
    where = "every layer" if sparse == layers else f"{sparse} of the layers"
    experts = "{experts:,} of width {expert_width:,}".format_map(mixture)
    rows = {
        "Experts": f"{experts} in {where}, and a token uses {mixture['k']}",
        "Active": f"{facts['active_weights']:,} weights for each token",
    }
    if sparse == layers:  # no layer has the config's feed-forward width
        rows["Width"] = f"{facts['width']:,}"
    return rows


def type_table(facts: dict[str, Any]) -> str:
    rows = [
        (kind, *(f"{n:,}" for n in total.values()), f"{8 * total['bytes'] / total['weights']:.2f}")
        for kind, total in facts["types"].items()
    ]
    return terminal.table(
        [("Type", "Tensors", "Weights", "Bytes", "Bits each"), *rows], text_columns=1
    )


def tensor_table(facts: dict[str, Any], every_tensor: bool) -> str:
    """Unless `every_tensor`, a line stands for the same tensor in every layer."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for tensor in facts["tensors"]:
        name = tensor["name"] if every_tensor else re.sub(r"\.\d+\.", ".*.", tensor["name"])
        groups.setdefault(name.removeprefix("model."), []).append(tensor)
    rows = []
    for name, group in groups.items():
        kinds = ", ".join(kind for kind, _ in Counter(t["type"] for t in group).most_common())
        shape = "x".join(map(str, group[0]["shape"]))
        rows.append((name, kinds, shape, f"{sum(tensor['bytes'] for tensor in group):,}"))
    return terminal.table([("Tensor", "Type", "Shape", "Bytes"), *rows], text_columns=2)
