"""The options that several commands share, and what turns them into an engine and a prompt."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from minillm.cli.terminal import notice
from minillm.errors import MinillmError

if TYPE_CHECKING:
    from minillm.engine import Engine
    from minillm.interfaces import Ops

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def option(panel: str, metavar: str | None, description: str, *names: str, **settings: Any) -> Any:
    """An option that `--help` lists under the heading `panel`."""
    return typer.Option(
        *names, metavar=metavar, help=description, rich_help_panel=panel, **settings
    )


Prompt = Annotated[
    str | None, typer.Argument(metavar="PROMPT", help="The text. Or use -f, or a pipe.")
]
PromptFile = Annotated[
    Path | None,
    typer.Option("--file", "-f", metavar="FILE", help="Read the text from a file; - is stdin."),
]
Source = Annotated[
    str, typer.Argument(metavar="MODEL", help="A hub id, a folder, a .gguf or owner/repo:FILE.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

Model = Annotated[
    str,
    option("Model", "MODEL", "A hub id, a folder, a .gguf or owner/repo:FILE.", "--model", "-m"),
]
Revision = Annotated[str | None, option("Model", "NAME", "A branch, tag or commit on the hub.")]
Backend = Annotated[
    str, option("Model", "NAME", "auto, c, gpu, numpy, loops, simd, tiled or shaders.")
]
Quantize = Annotated[str | None, option("Model", "TYPE", "Quantize on loading: q8_0 or q4_0.")]
KvType = Annotated[str, option("Model", "TYPE", "The KV cache: f32, or f16 for half the size.")]
Lora = Annotated[str | None, option("Model", "DIR", "A PEFT adapter to apply.")]
Threads = Annotated[int | None, option("Model", "N", "Threads for the C backend.")]
MaxContext = Annotated[int | None, option("Model", "N", "A lower limit than the model's own.")]
Mine = Annotated[
    str | None, option("Model", "[03,05]", "Run on your exercises: all, or these chapters.")
]

MaxTokens = Annotated[int, option("Reply", "N", "The most tokens to write.")]
Temperature = Annotated[float, option("Reply", "X", "0 is greedy; higher is more varied.")]
TopK = Annotated[int | None, option("Reply", "K", "Sample from the K likeliest tokens.")]
TopP = Annotated[float | None, option("Reply", "P", "Sample from the likeliest that add up to P.")]
MinP = Annotated[float | None, option("Reply", "P", "Drop tokens under P times the likeliest.")]
RepetitionPenalty = Annotated[float | None, option("Reply", "X", "Above 1 discourages repeats.")]
Seed = Annotated[int | None, option("Reply", "N", "Makes sampling repeatable.")]
Stop = Annotated[list[str] | None, option("Reply", "TEXT", "End before this text. Repeatable.")]
Forbid = Annotated[list[str] | None, option("Reply", "IDS", "Token ids never to choose: 13,198.")]
OneOf = Annotated[list[str] | None, option("Reply", "TEXT", "An allowed reply. Repeatable.")]
Beams = Annotated[int, option("Reply", "N", "Search N continuations at once.")]
Draft = Annotated[str | None, option("Reply", "DRAFT", "Guess ahead: lookup, or a small model.")]
Schema = Annotated[str | None, option("Reply", "JSON", "A JSON schema to fit: its text or a file.")]
Regex = Annotated[str | None, option("Reply", "PATTERN", "A regular expression to match.")]
Logprobs = Annotated[int | None, option("Reply", "N", "List each token, with N alternatives.")]


def read_prompt(prompt: str | None, file: Path | None) -> str:
    """The text that the user gave: as an argument, in a file, or through a pipe."""
    from minillm.formats.text import read_text

    if prompt is not None and file is not None:
        raise MinillmError("There is both a prompt and a file. Give one or the other.")
    if prompt is None and file is None and (sys.stdin is None or sys.stdin.isatty()):
        raise MinillmError("There is no prompt. Give one in quotes, with -f FILE or in a pipe.")
    text = read_text(file or "-") if prompt is None or prompt == "-" else prompt
    if not text:
        raise MinillmError(
            "The prompt is empty. Give some text in quotes, with -f FILE or in a pipe."
        )
    if prompt and os.path.isfile(prompt):  # noqa: PTH113 (pathlib's raises on a long text)
        notice(
            f"The name {prompt!r} is taken as the text, and the file is not read. "
            "Give a text file with -f, and a model with -m."
        )
    return text


def json_text(value: str | None) -> str | None:
    """The JSON of an option that takes either JSON itself or the name of a file."""
    from minillm.formats.text import read_text

    if value is None or value.lstrip().startswith(("{", "[")):
        return value
    return read_text(Path(value))


def token_ids(values: Sequence[str] | None) -> list[int]:
    """The ids in an option that may be repeated, and may hold several with commas between."""
    try:
        return [int(part) for value in values or () for part in value.split(",")]
    except ValueError:
        raise MinillmError(
            "Token ids are whole numbers with commas between, as in 13,198."
        ) from None


@contextmanager
def running_engine(
    model: str,
    backend: str = "auto",
    mine: str | None = None,
    threads: int | None = None,
    quantize: str | None = None,
    lora: str | None = None,
    revision: str | None = None,
    max_context: int | None = None,
    kv_type: str = "f32",
) -> Iterator["Engine"]:
    """`minillm.load`, and with --mine the learner's functions for as long as the block lasts."""
    from minillm.engine import checks, load

    with ExitStack() as stack:
        ops: str | Ops = backend
        if mine is not None:
            from minillm.course.mine import running_mine

            learner = stack.enter_context(running_mine(mine, notice))
            if backend == "auto":
                ops, threads = learner.backend(checks.thread_count(threads)), None
        engine = load(model, ops, quantize, max_context, threads, lora, revision, kv_type)
        if quantize is not None:
            mention_expanded_weights(engine, quantize.lower())
        yield engine


def mention_expanded_weights(engine: "Engine", kind: str) -> None:
    from minillm.backends.memory import matrix_bytes
    from minillm.quant import BLOCK

    quantized, floats = (matrix_bytes(engine.model.ops, each, 1, BLOCK) for each in (kind, "f32"))
    if quantized == floats:
        notice(
            f"The weights are rounded to {kind}, but the {engine.backend} backend expands them to "
            "float32 again. This saves no memory and no time."
        )


def load_draft(name: str | None, engine: "Engine") -> "Engine | Literal['lookup'] | None":
    """What --draft names. A draft model runs on the engine's own backend."""
    from minillm.engine import load

    if name is None:
        return None
    return "lookup" if name == "lookup" else load(name, engine.model.ops)
