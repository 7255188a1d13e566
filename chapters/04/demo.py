"""Real GPT-2 between your `encode` and your `decode`."""

from minillm.bpe import decode, encode
from minillm.gpt2 import generate_greedy
from minillm.tokenization.bpe_tables import bpe_tables

SAMPLES = ["strawberry, strawberry", "naïve 🙂", "if x:\n\n    y\n\nz", "The end.<|endoftext|>"]
PROMPT = "Tokyo (東京) is the capital of"


def demo(engine):
    bpe = bpe_tables(engine.tokenizer.vocabulary.tokenizer)
    yield f"The tokenizer, with GPT-2's {len(bpe.ranks):,} merges:\n\n"
    for text in SAMPLES:
        ids = encode(text, bpe)
        verdict = "the same as" if ids == engine.tokenizer.encode(text) else "NOT the same as"
        yield f"  {text!r}\n"
        yield f"    tokens  {'|'.join(repr(bpe.tokens[token])[2:-1] for token in ids)}\n"
        yield f"    ids     {ids}, {verdict} GPT-2's own\n"
    ids = encode(PROMPT, bpe)
    yield f'\nWe encode "{PROMPT}", GPT-2 adds two ids, and we decode them all:\n\n'
    yield f"  {decode(ids + generate_greedy(engine.model, ids, 2), bpe)}\n"
