"""Real SmolLM2 on your grouped-query attention, and then with narrower and narrower windows."""

from dataclasses import replace

from minillm import Engine
from minillm.gqa import kv_bytes_per_token

PROMPT = (
    "The password is tulip. We walked down to the harbour, had lunch, and watched the boats "
    "come in. The password is"
)
WINDOWS = (None, 23, 22, 12)


def demo(engine):
    model, config = engine.model, engine.model.config
    yield f"SmolLM2 has {config.heads} query heads and {config.kv_heads} KV heads. "
    yield "Its keys and values take:\n\n"
    for label, kv_heads in (("as it is", config.kv_heads), ("without sharing", config.heads)):
        size = kv_bytes_per_token(replace(config, kv_heads=kv_heads))
        total = f"{size * config.max_context / 1e6:,.0f} MB for {config.max_context:,}"
        yield f"  {label:<17}{size:>7,} bytes a token, {total}\n"

    ids = engine.tokenizer.encode(PROMPT)
    first, second = PROMPT.split(" and ")
    yield f"\nIt reads these {len(ids)} tokens:\n\n  {first}\n  and {second}\n\n"
    yield f"  {'window':<9}{'the last token sees back to':<30}its continuation\n"
    for window in WINDOWS:
        narrowed = replace(model, config=replace(config, windows=(window,) * config.layers))
        reply = Engine(narrowed, engine.tokenizer).generate(ids, max_tokens=3).text
        seen = engine.tokenizer.decode(ids[-(window or len(ids)) :]).strip()
        yield f"  {window or 'none':<9}{seen[:22] + '…':<30}{reply.strip()}\n"
    yield '\nAt 22, "tul" is outside the window. It can only have come through other tokens.\n'
    yield "At 12 the model falls apart: it was never trained with a window.\n"
