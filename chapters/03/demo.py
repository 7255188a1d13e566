"""Real GPT-2 on your attention, and then a tiny one on your loops."""

from pathlib import Path

import minillm
from minillm.backends.tracing import trace
from minillm.gpt2 import generate_greedy

PROMPT = "Buy eggs milk bread tea. Buy eggs milk bread"
PREVIOUS_TOKEN_HEAD, INDUCTION_HEAD = (4, 11), (5, 5)  # the notebook finds these by measurement
STORYTELLER = Path(__file__).parents[2] / "reference" / "checkpoints" / "storyteller"


def demo(engine):
    ids = engine.tokenizer.encode(PROMPT)
    words = [engine.tokenizer.decode([token]).strip() for token in ids]
    yield f'GPT-2 reads "{PROMPT}". Where two of its 144 heads look most:\n\n'
    yield f"  {'from':<10}{'layer 4, head 11':<20}layer 5, head 5\n"
    weights = trace(engine.model, ids).attention
    for t in range(1, len(ids)):
        rows = [weights[layer][head, t] for layer, head in (PREVIOUS_TOKEN_HEAD, INDUCTION_HEAD)]
        targets = [f"{words[row.argmax()]:<7}{row.max():>5.0%}" for row in rows]
        yield f"  {words[t]:<10}{targets[0]:<20}{targets[1]}\n"
    yield "\nThe first looks one token back. The second, on a word that it has met before,\n"
    yield "looks at what came next that time. Otherwise it looks at the first token.\n"
    yield "So GPT-2 continues:\n\n"
    yield f"  {PROMPT}{engine.tokenizer.decode(generate_greedy(engine.model, ids, 2))}\n\n"

    yield "A tiny GPT-2, with attention_loops for its attention:\n\n  Once upon a time"
    tiny = minillm.load(STORYTELLER, backend="loops")
    yield from tiny.stream("Once upon a time", max_tokens=16)  # plain loops are slow
    yield f"\n\n(Its logit for the first of those tokens: {first_logit(tiny):.3f})\n"


def first_logit(engine):
    return engine.logits(engine.tokenizer.encode("Once upon a time"))[-1].max()
