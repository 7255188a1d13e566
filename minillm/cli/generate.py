"""`minillm generate`: continue a text."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from minillm.cli import options, replies, terminal

if TYPE_CHECKING:
    from minillm.engine import Options


def generate(
    prompt: options.Prompt = None,
    file: options.PromptFile = None,
    as_json: options.Json = False,
    model: options.Model = options.DEFAULT_MODEL,
    revision: options.Revision = None,
    backend: options.Backend = "auto",
    quantize: options.Quantize = None,
    kv_type: options.KvType = "f32",
    lora: options.Lora = None,
    threads: options.Threads = None,
    max_context: options.MaxContext = None,
    mine: options.Mine = None,
    max_tokens: options.MaxTokens = 256,
    temperature: options.Temperature = 0.0,
    top_k: options.TopK = None,
    top_p: options.TopP = None,
    min_p: options.MinP = None,
    repetition_penalty: options.RepetitionPenalty = None,
    seed: options.Seed = None,
    stop: options.Stop = None,
    forbid: options.Forbid = None,
    beams: options.Beams = 1,
    draft: options.Draft = None,
    one_of: options.OneOf = None,
    schema: options.Schema = None,
    regex: options.Regex = None,
    logprobs: options.Logprobs = None,
) -> None:
    """Continue a text, exactly as it is given."""
    from minillm.engine.requests import check_request

    chosen: Options = {
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "seed": seed,
        "stop": stop or (),
        "forbid": options.token_ids(forbid),
        "beams": beams,
        "one_of": one_of or None,
        "schema": options.json_text(schema),
        "regex": regex,
        "logprobs": logprobs,
    }
    check_request(None, max_tokens, **chosen)  # before a download that may take minutes
    text = options.read_prompt(prompt, file)
    with options.running_engine(
        model, backend, mine, threads, quantize, lora, revision, max_context, kv_type
    ) as engine:
        drafter = options.load_draft(draft, engine)
        with engine.stream(text, max_tokens, draft=drafter, **chosen) as stream:
            if as_json:
                fields = {k: v for k, v in asdict(stream.finish()).items() if v is not None}
                del fields["tool_calls"]  # only a chat has any
                if choices := stream.completion.logprobs:
                    fields["logprobs"] = replies.logprobs_as_json(choices, engine.token_bytes)
                print(json.dumps({**fields, "backend": engine.backend}))
            else:
                replies.show(stream)
                if choices := stream.completion.logprobs:
                    replies.show_logprobs(choices, engine.token_bytes)
        terminal.muted(replies.describe(stream.completion.stats, engine.backend))
