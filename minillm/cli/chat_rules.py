"""The options of `minillm chat` that say what form a reply takes: a schema, a regex or tools."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from minillm.cli import options
from minillm.errors import MinillmError

if TYPE_CHECKING:
    from minillm.chat import Message
    from minillm.engine import Engine
    from minillm.engine.turn import Turn
    from minillm.templates.chat_template import ChatTemplate
    from minillm.tokenization.tokenizer import Tokenizer

Tools = Annotated[
    str | None, typer.Option(metavar="JSON", help="A list of tools to offer: its text or a file.")
]
ToolChoice = Annotated[
    str, typer.Option(metavar="NAME", help="auto, none, required or the name of a tool.")
]


@dataclass(frozen=True)
class ReplyRules:
    schema: str | None
    regex: str | None
    tools: list[dict[str, Any]]
    tool_choice: str

    @property
    def is_plain(self) -> bool:
        return self.schema is None and self.regex is None and not self.tools

    def choice_for(self, messages: Sequence["Message"]) -> str:
        """After a forced call and its result the model answers, or it would call for ever."""
        has_result = messages[-1]["role"] == "tool"
        return "none" if has_result and self.tool_choice != "auto" else self.tool_choice

    def encode(
        self,
        template: "ChatTemplate",
        tokenizer: "Tokenizer",
        messages: Sequence["Message"],
        variables: dict[str, Any],
    ) -> list[int]:
        """The ids of the prompt, even if they are too many for the context."""
        from minillm.engine.turn import choose_tools, fit_to_template
        from minillm.templates.conversation import standard_messages

        choice = self.choice_for(messages) if self.tools else "none"
        use = choose_tools(self.tools, choice, several=True)
        history, shown, _ = fit_to_template(
            template, variables, standard_messages(messages), self.tools, use
        )
        return template.encode(history, tokenizer, shown, **variables)

    def turn(
        self,
        engine: "Engine",
        template: "ChatTemplate",
        messages: Sequence["Message"],
        ids: list[int],
        variables: dict[str, Any],
    ) -> "Turn":
        """The turn for these messages, whose prompt is `ids`."""
        from minillm.engine.turn import Turn, ends_with, prepare_turn
        from minillm.templates.reply_parser import THINK, ReplyParser

        if self.is_plain:
            is_reasoning = ends_with(ids, THINK, engine.tokenizer)
            return Turn(ids, {}, partial(ReplyParser, is_reasoning=is_reasoning))
        return prepare_turn(
            engine,
            messages,
            self.tools,
            self.choice_for(messages),
            schema=self.schema,
            regex=self.regex,
            variables=variables,
            template=template,
        )


def read_rules(
    schema: str | None, regex: str | None, tools: str | None, tool_choice: str
) -> ReplyRules:
    from minillm.engine.turn import choose_tools
    from minillm.templates.conversation import standard_tools

    try:
        offered = standard_tools(json.loads(options.json_text(tools) or "[]"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise MinillmError(f"--tools is not valid JSON ({error}). Correct it.") from None
    choose_tools(offered, tool_choice, several=True)  # it refuses a choice that names no tool
    return ReplyRules(options.json_text(schema), regex, offered, tool_choice)


def unanswered_calls(messages: Sequence["Message"]) -> list[dict[str, Any]]:
    """The tool calls that have no result yet."""
    answered = {message.get("tool_call_id") for message in messages}
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    return [call for call in calls if call["id"] not in answered]
