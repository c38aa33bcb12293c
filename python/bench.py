"""Times chains against transformers' own processors and sampling. docs/performance.md has the method."""

import statistics
import time
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import torch
import transformers as hf

from wasmsample import Chain, Manifest
from wasmsample.transformers import ChainLogitsProcessor

VOCAB_SIZE, PROMPT_LENGTH, STEPS, TARGET_SPEEDUP = 128_256, 64, 30, 10
TEMPERATURE = "{native: temperature, params: {t: 0.8}}, {native: dist}"
CHAINS = {
    "default": (
        "{native: top_k}, {native: top_p}, {native: min_p}",
        [hf.TopKLogitsWarper(40), hf.TopPLogitsWarper(0.95), hf.MinPLogitsWarper(0.05)],
    ),
    "penalties, top_k": (
        "{native: penalties, params: {repeat: 1.1, last_n: -1}}, {native: top_k}",
        [hf.RepetitionPenaltyLogitsProcessor(1.1), hf.TopKLogitsWarper(40)],
    ),
    "top_p": ("{native: top_p, params: {p: 0.9}}", [hf.TopPLogitsWarper(0.9)]),
    "wasm min_p": ("{wasm: min_p}", [hf.MinPLogitsWarper(0.05)]),
}

Sampler = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def samplers(name: str, batch: int) -> list[Sampler]:
    """Returns transformers' sampler, ours called directly, and ours as a logits processor.

    Each takes the tokens so far and the logits, and returns the next tokens as generate would.
    """
    stages, processors = CHAINS[name]
    manifest = Manifest(text=f"stages: [{stages}, {TEMPERATURE}]", vocab=VOCAB_SIZE)
    theirs = hf.LogitsProcessorList([*processors, hf.TemperatureLogitsWarper(0.8)])
    ours = ChainLogitsProcessor(manifest, SimpleNamespace(eos_token_id=None, pad_token_id=None), seed=1)
    chain = Chain(manifest, seed=1, sequences=batch)

    def direct(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        tokens = chain.sample(logits.numpy())
        chain.accept(tokens)
        return torch.from_numpy(tokens)

    return [
        lambda ids, logits: torch.multinomial(theirs(ids, logits).softmax(-1), 1)[:, 0],
        direct,
        lambda ids, logits: ours(ids, logits).argmax(-1),
    ]


def measure(name: str, batch: int) -> list[float]:
    random = np.random.default_rng(1)
    ranked = (-1.6 * np.log(np.arange(1, VOCAB_SIZE + 1))).astype(np.float32)
    contenders, ids = samplers(name, batch), torch.randint(VOCAB_SIZE, (batch, PROMPT_LENGTH))
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(STEPS):
        source = torch.from_numpy(np.stack([random.permutation(ranked) for _ in range(batch)]))
        for sampler, sampler_times in zip(contenders, times, strict=True):
            logits = source.clone()  # freshly written, as a model's logits are
            start = time.perf_counter()
            tokens = sampler(ids, logits)
            sampler_times.append(time.perf_counter() - start)
        ids = torch.cat([ids, tokens[:, None]], 1)
    return [1e6 * statistics.median(sampler_times) for sampler_times in times]


def main() -> None:
    print("| chain | batch | transformers, µs | `Chain` | faster | as a processor | faster |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in CHAINS:
        for batch in (1, 32):
            theirs, *ours = measure(name, batch)
            cells = [f"{us:,.0f} | {theirs / us:.1f}×{' (missed)' * (theirs < TARGET_SPEEDUP * us)}" for us in ours]
            print(f"| {name} | {batch} | {theirs:,.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
