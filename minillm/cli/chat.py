"""`minillm chat`: hold a conversation."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from minillm.cli import lines, options, replies, terminal
from minillm.cli.chat_rules import ReplyRules, ToolChoice, Tools, read_rules, unanswered_calls
from minillm.course.invocation import command
from minillm.errors import ContextOverflow, MinillmError

if TYPE_CHECKING:
    from minillm.chat import Message
    from minillm.engine import Engine, Options
    from minillm.templates.chat_template import ChatTemplate

HELP = f"""/reset   forget the conversation, and keep the system message
/exit    leave, as {lines.END_OF_INPUT} does
Ctrl-C stops a reply. End a line with \\ to go on in the next."""

System = Annotated[str | None, typer.Option(metavar="TEXT", help="Standing instructions.")]
TemplateFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Jinja template to use for the model's own.")
]
Variables = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="For the template: enable_thinking=false. Repeatable."),
]


def chat(
    system: System = None,
    template: TemplateFile = None,
    variable: Variables = None,
    model: options.Model = options.DEFAULT_MODEL,
    revision: options.Revision = None,
    backend: options.Backend = "auto",
    quantize: options.Quantize = None,
    kv_type: options.KvType = "f32",
    lora: options.Lora = None,
    threads: options.Threads = None,
    max_context: options.MaxContext = None,
    mine: options.Mine = None,
    max_tokens: options.MaxTokens = 1024,
    temperature: options.Temperature = 0.0,
    top_k: options.TopK = None,
    top_p: options.TopP = None,
    min_p: options.MinP = None,
    repetition_penalty: options.RepetitionPenalty = None,
    seed: options.Seed = None,
    stop: options.Stop = None,
    draft: options.Draft = None,
    schema: options.Schema = None,
    regex: options.Regex = None,
    logprobs: options.Logprobs = None,
    tools: Tools = None,
    tool_choice: ToolChoice = "auto",
) -> None:
    """Talk with a model. From a pipe, each line is one message."""
    from minillm.engine.requests import check_request
    from minillm.engine.turn import check_variables
    from minillm.formats.text import read_text

    chosen: Options = {
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "seed": seed,
        "stop": stop or (),
        "logprobs": logprobs,
    }
    # Check the options before a download that may take minutes.
    rules = read_rules(schema, regex, tools, tool_choice)
    check_request(None, max_tokens, **(chosen | {"schema": rules.schema, "regex": regex}))
    variables = dict(map(parse_variable, variable or ()))
    check_variables(variables)
    source = None if template is None else read_text(template)
    with options.running_engine(
        model, backend, mine, threads, quantize, lora, revision, max_context, kv_type
    ) as engine:
        replying = {"max_tokens": max_tokens, "draft": options.load_draft(draft, engine), **chosen}
        layout = choose_template(engine, model, source)
        session = Chat(engine, layout, system, variables, replying, rules)
        if sys.stdin is not None and sys.stdin.isatty():
            terminal.muted(f"{model}, context {engine.max_context:,}. Type /help for commands.")
            session.converse(lines.typed())
            return
        answered_all = session.converse(lines.piped())
    if not answered_all:
        raise typer.Exit(2)


def parse_variable(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON if it can be, and otherwise text."""
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise MinillmError(
            f"--variable takes NAME=VALUE, as in enable_thinking=false, not {text!r}."
        )
    try:
        return name, json.loads({"True": "true", "False": "false"}.get(value, value))
    except (ValueError, RecursionError):
        return name, value


def choose_template(engine: "Engine", model: str, source: str | None) -> "ChatTemplate":
    from minillm.templates.chat_template import template_for
    from minillm.templates.end_of_turn import stop_at_end_of_turn

    if source is not None:
        stop_at_end_of_turn(engine.tokenizer, source)
    template = engine.chat_template if source is None else template_for(engine.tokenizer, source)
    if template is None:
        raise MinillmError(
            f"{model} has no chat template, so it was probably not trained to chat. Use an "
            f"instruct model, give --template FILE, or continue a text with "
            f"`{command('minillm generate')}`."
        )
    return template


def count_exchanges(messages: Sequence["Message"]) -> int:
    return sum(message["role"] == "user" for message in messages)


class Chat:
    """The conversation so far. A turn that fails leaves it as it was."""

    def __init__(
        self,
        engine: "Engine",
        template: "ChatTemplate",
        system: str | None,
        variables: dict[str, Any],
        replying: dict[str, Any],
        rules: ReplyRules,
    ) -> None:
        self.engine = engine
        self.template = template
        self.variables = variables
        self.replying = replying  # the arguments of `Engine.stream`
        self.rules = rules
        self.opening: list[Message] = []
        if system is not None:
            self.opening.append({"role": "system", "content": system})
        self.history = self.opening
        # Find out now, and not after the user has typed, whether any turn could succeed.
        trial = [*self.opening, {"role": "user", "content": "Hi"}]
        needed = len(ids := self.encode(trial)) + 1
        if needed > engine.max_context:
            raise MinillmError(
                f"The template and system message need {needed:,} tokens, and the context holds "
                f"{engine.max_context:,}. Use a shorter --system or a longer context."
            )
        rules.turn(engine, template, trial, ids, variables)

    def encode(self, messages: Sequence["Message"]) -> list[int]:
        return self.rules.encode(self.template, self.engine.tokenizer, messages, self.variables)

    def converse(self, messages: Iterable[str | MinillmError]) -> bool:
        """Obey or answer each message. Returns whether none of them was refused."""
        all_well = True
        for text in messages:
            try:
                if isinstance(text, MinillmError):
                    raise text
                word = text.strip()
                if word in ("/exit", "/quit"):
                    break
                if word == "/reset":
                    self.history = self.opening
                    terminal.muted("The conversation is forgotten.")
                elif word == "/help":
                    terminal.notice(HELP)
                elif re.fullmatch(r"/[a-z]+", word):
                    raise MinillmError(f"There is no command {word}. Try /reset, /exit or /help.")
                elif word:
                    self.answer(text)
            except KeyboardInterrupt:  # just before a reply, or just after one
                terminal.muted("\nStopped.")
            except MinillmError as error:
                terminal.notice(str(error))
                all_well = False
        return all_well

    def answer(self, text: str) -> None:
        question: Message = {"role": "user", "content": text}
        if waiting := unanswered_calls(self.history):
            question = {"role": "tool", "content": text, "tool_call_id": waiting[0]["id"]}
            if len(waiting) > 1:
                self.history = [*self.history, question]
                self.ask_for_result()
                return
        messages, ids = self.fit(question)
        if dropped := count_exchanges([*self.history, question]) - count_exchanges(messages):
            oldest = "exchange" if dropped == 1 else f"{dropped} exchanges"
            terminal.notice(f"The context is full, so the oldest {oldest} had to be dropped.")

        turn = self.rules.turn(self.engine, self.template, messages, ids, self.variables)
        parser, stream = turn.parser(), self.engine.stream(ids, **self.replying, **turn.options)
        with stream, suppress(KeyboardInterrupt):
            if self.rules.is_plain and not sys.stdout.isatty():
                replies.show(stream)  # a pipe gets the model's text as it is
            else:
                replies.show_parsed(stream, parser)
        reply = stream.completion
        if reply.logprobs:
            replies.show_logprobs(reply.logprobs, self.engine.token_bytes)
        if reply.finish_reason == "abort" and not reply.text:
            terminal.muted("\nStopped before the reply began. That message is forgotten.")
            return
        self.history = [*messages, (turn.parse(reply) if parser.tool_calls else reply).message]

        if reply.finish_reason == "abort":
            terminal.muted("Stopped.")
        elif reply.finish_reason == "length":
            full = len(reply.token_ids) < self.replying["max_tokens"]
            terminal.muted(f"Cut short by {'the end of the context' if full else '--max-tokens'}.")
        terminal.muted(replies.describe(reply.stats, self.engine.backend))
        self.ask_for_result()

    def ask_for_result(self) -> None:
        if waiting := unanswered_calls(self.history):
            terminal.muted(
                f"The next line is taken as the result of {waiting[0]['function']['name']}."
            )

    def fit(self, question: "Message") -> tuple[list["Message"], list[int]]:
        """The messages and the prompt for this turn, trimmed to leave room for a reply."""
        from minillm import chat as chapter
        from minillm.engine.checks import refuse_long_text

        context = self.engine.max_context
        room = context - max(1, min(self.replying["max_tokens"], context // 4))
        refuse_long_text(question["content"], self.engine.tokenizer, context)
        try:
            messages, ids = chapter.next_prompt(self.history, question, self.encode, room)
        except ContextOverflow as alone:
            if alone.needed >= context:
                raise ContextOverflow(alone.needed + 1, context) from None
            # It fits, but only with a shorter reply.
            kept = self.history if question["role"] == "tool" else self.opening
            return chapter.next_prompt(kept, question, self.encode, context - 1)
        if len(messages) > len(self.history):  # nothing had to be dropped
            return messages, ids
        # Dropping an exchange moves all the later ones, and the model has to read them again. So
        # drop half of them now, and the next turns will have room and can reuse the cache.
        for _ in range((count_exchanges(messages) - 1) // 2):
            messages = chapter.drop_oldest_exchange(messages)
        return messages, self.encode(messages)
