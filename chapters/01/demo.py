"""A tiny GPT-2 on your loops."""

PROMPT = "Hello!"


def demo(engine):
    width = engine.model.config.width
    yield f"A tiny GPT-2, with {width} numbers for each token, runs on plain loops.\n"
    yield f'With matmul, it reads "{PROMPT}". These score highest as the next token:\n\n'
    scores = engine.logits(engine.tokenizer.encode(PROMPT))[-1]
    for token in scores.argsort()[::-1][:3]:
        yield f"  {engine.tokenizer.decode([token])!r:<10}{scores[token]:>8.3f}\n"
    yield f"\nIt takes the best, and matvec does the rest, a token at a time:\n\n  {PROMPT}"
    yield from engine.stream(PROMPT, max_tokens=40)
    yield "\n"
