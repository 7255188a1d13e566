"""`minillm quantize`: write a model as one GGUF file."""

from typing import Annotated

import typer

from minillm.cli import options, terminal
from minillm.errors import MinillmError


def refuse_option(model: str | None) -> None:
    """The other commands take -m, so it gets a better answer than "no such option"."""
    if model is not None:
        raise MinillmError("quantize takes no -m. Give the model first, and then OUT.gguf.")


Out = Annotated[str, typer.Argument(metavar="OUT.gguf", help="The file to write.")]
Kind = Annotated[str, typer.Option("--type", metavar="TYPE", help="q8_0, q4_0, bf16, f16 or f32.")]
MisplacedModel = Annotated[
    str | None, typer.Option("--model", "-m", hidden=True, callback=refuse_option)
]


def quantize(
    model: options.Source,
    out: Out,
    kind: Kind = "q8_0",
    revision: options.Revision = None,
    _misplaced: MisplacedModel = None,
) -> None:
    """Write a model as one GGUF file, which llama.cpp runs too."""
    from minillm.encodings import BLOCK_TYPES
    from minillm.formats.progress import megabytes
    from minillm.formats.text import user_path
    from minillm.models.adapter import mention_unused_adapter
    from minillm.models.from_gguf import open_gguf
    from minillm.models.inspection import totals_by_kind
    from minillm.models.opening import open_checkpoint
    from minillm.models.to_gguf import check_request, llama_cpp_caveats, write_gguf

    path, kind = user_path(out), kind.lower()
    check_request(path, kind)
    checkpoint = open_checkpoint(model, revision)
    mention_unused_adapter(checkpoint.path)
    if any(tensor.kind in BLOCK_TYPES for tensor in checkpoint.tensors.values()):
        terminal.notice(
            "This model is quantized already. Its float weights would give a better file."
        )
    write_gguf(checkpoint, path, kind)
    totals = totals_by_kind(open_gguf(path))
    kinds = ", ".join(f"{total.tensors} {name}" for name, total in totals.items())
    terminal.write(f"Wrote {path}: {megabytes(path.stat().st_size)}, with tensors {kinds}\n")
    for caveat in llama_cpp_caveats(checkpoint):
        terminal.notice(caveat)
