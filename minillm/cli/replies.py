"""Showing a reply in a terminal: its text, reasoning, tool calls, probabilities and speed."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from minillm.cli import terminal

if TYPE_CHECKING:
    from minillm.engine.completion import Stats, Stream
    from minillm.engine.sampler import Choice
    from minillm.templates.reply_parser import Delta, ReplyParser


def show(stream: "Stream") -> None:
    """Write the pieces as they come, and end the line whatever happens."""
    last = "\n"
    try:
        for last in stream:
            terminal.write(last)
    finally:
        stream.close()
        for last in stream:  # after Ctrl-C: the text that was held back
            terminal.write(last)
        if not last.endswith("\n"):
            terminal.write("\n")


def show_parsed(stream: "Stream", parser: "ReplyParser") -> None:
    """Write the reasoning to stderr, and the answer and each call to stdout, as they come."""
    writer = DeltaWriter()
    try:
        for piece in stream:
            writer.write(parser.push(piece))
    finally:
        stream.close()
        writer.write(parser.push("".join(stream), final=True))  # after Ctrl-C too
        writer.end_line()


class DeltaWriter:
    """Writes deltas, and begins a new line where their kind changes."""

    def __init__(self) -> None:
        self.in_reasoning = False
        self.in_line = False  # whether the answer's last line has no end yet

    def write(self, deltas: Iterable["Delta"]) -> None:
        for delta in deltas:
            if delta.reasoning:
                terminal.muted(delta.reasoning, end="")
                self.in_reasoning = True
                continue
            if self.in_reasoning or delta.tool_call:
                self.end_line()
            text = delta.answer
            if call := delta.tool_call:
                text = json.dumps({"name": call.name, "arguments": call.arguments}) + "\n"
            terminal.write(text)
            self.in_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self.in_reasoning:
            terminal.muted("\n")
        elif self.in_line:
            terminal.write("\n")
        self.in_reasoning = self.in_line = False


def token_text(token: int, token_bytes: Sequence[bytes]) -> str:
    """A token's text. Bytes that are only part of a character are written as in \\xe4."""
    return token_bytes[token].decode(errors="backslashreplace")


def show_logprobs(choices: Sequence["Choice"], token_bytes: Sequence[bytes]) -> None:
    """A row for each token: its log-probability, and the probabilities of the likeliest tokens."""

    def quoted(token: int) -> str:
        return json.dumps(token_text(token, token_bytes), ensure_ascii=False)

    width = max((len(quoted(choice.token)) for choice in choices), default=0)
    for token, logprob, alternatives in choices:
        likeliest = "  ".join(f"{quoted(other)} {math.exp(p):.1%}" for other, p in alternatives)
        terminal.write(f"{quoted(token):{width}}  {logprob:8.3f}  {likeliest}".rstrip() + "\n")


def logprobs_as_json(choices: Sequence["Choice"], token_bytes: Sequence[bytes]) -> list[Any]:
    def entry(token: int, logprob: float) -> dict[str, Any]:
        return {"token": token, "text": token_text(token, token_bytes), "logprob": logprob}

    return [
        entry(token, logprob) | {"alternatives": [entry(*other) for other in alternatives]}
        for token, logprob, alternatives in choices
    ]


def describe(stats: "Stats", backend: str) -> str:
    """The line under a reply."""
    parts = [
        f"{stats.generated_tokens} token{'' if stats.generated_tokens == 1 else 's'}",
        f"{stats.tokens_per_second:.1f} tokens/s",
        f"first after {stats.time_to_first_token:.2f} s",
        f"prompt {stats.prompt_tokens} ({stats.reused_tokens} reused)",
    ]
    if stats.drafted_tokens:
        parts.append(f"{stats.accepted_tokens} of {stats.drafted_tokens} guesses right")
    return " | ".join([*parts, f"backend {backend}"])
