"""Follows a serving engine's requests, each with a chain that the operator allows."""

from __future__ import annotations

import functools
import logging
import os
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from . import _torch
from ._chain import Chain
from ._library import Error
from ._manifest import Manifest

_log = logging.getLogger("vllm.wasmsample")  # under vLLM's own, for its format and level


@functools.cache
def allowed() -> dict[str, Path]:
    """Returns the manifests in $WASMSAMPLE_CHAINS, by their names without the extension."""
    folder = os.environ.get("WASMSAMPLE_CHAINS")
    paths: dict[str, Path] = {}
    for path in sorted(Path(folder).iterdir()) if folder else []:
        is_manifest = path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
        if is_manifest and paths.setdefault(path.stem, path) != path:
            raise ValueError(f"{path} and {paths[path.stem]} would have the same name")
    return paths


class Request:
    """One sequence. A failure ends only that, since an exception would stop the engine."""

    def __init__(self, name: str, manifest: Manifest | None, seed: int, end_tokens: Sequence[int]) -> None:
        """The first of the end tokens is the one that a failure leaves."""
        self.name, self.manifest, self.seed, self.end_tokens = name, manifest, seed, end_tokens
        self.chain: Chain | None = None
        self.shortlist = 0
        self.tokens: list[int] = []  # generated and accepted
        self.pick: int | None = None  # the one after those

    def is_next(self, count: int) -> bool:
        """Whether the engine, which has that many generated tokens, has added one since the last pick."""
        return self.pick is not None and count == len(self.tokens) + 1

    def has_made(self, generated: Sequence[int]) -> bool:
        return [*self.tokens, self.pick] == list(generated)

    def advance(self, token: int) -> None:
        """Takes -1 for the last pick, as an engine writes while that is still on the device."""
        self.tokens.append(token if token >= 0 or self.pick is None else self.pick)
        self.pick = None
        try:
            if self.chain is not None:
                self.chain.accept(self.tokens[-1])
        except Error as error:
            self.fail(error)

    def start(self, prompt: Sequence[int], generated: Sequence[int]) -> None:
        """Builds the chain afresh: at first, after a pick that the engine threw away, and after preemption."""
        own = [*self.tokens, -1 if self.pick is None else self.pick]
        self.tokens = [own[i] if token < 0 and i < len(own) else token for i, token in enumerate(generated)]
        self.pick = None
        # The same seed would repeat the draws of the first tokens.
        seed = random.Random(f"{self.seed} {len(generated)}").getrandbits(63) if generated else self.seed
        try:
            if self.manifest is None:
                raise Error("this worker's $WASMSAMPLE_CHAINS has no such chain")
            self.chain = Chain(self.manifest, seed=seed)
            self.shortlist = self.chain.shortlist
            self.chain.prime(prompt)
            for token in self.tokens:
                self.chain.accept(token)
        except (Error, ValueError) as error:
            self.fail(error)

    def fail(self, error: Exception | str) -> None:
        self.chain = None
        # An engine can run a step past the end of a text, where a grammar allows nothing.
        if not (self.tokens and self.tokens[-1] in self.end_tokens):
            _log.error("the chain %r failed, so its request ends here: %s", self.name, error)


def steer(logits: torch.Tensor, requests: Mapping[int, Request]) -> None:
    """Leaves each request's row with only its chain's pick. No other row is touched, or leaves the device."""
    for is_short in (True, False):
        batch = {
            row: (r, r.chain) for row, r in requests.items() if r.chain is not None and (r.shortlist > 0) == is_short
        }
        if batch:
            chain = Chain.join(chain for _, chain in batch.values())
            picks, error = _torch.pick_each(chain, logits[list(batch)], _torch.shortlist_of(chain, logits))
            for i, ((request, _), pick) in enumerate(zip(batch.values(), picks, strict=True)):
                request.pick = pick
                if error is not None and pick < 0:
                    own = re.search(f"^row {i}: (.*)", str(error), re.MULTILINE)  # it tells of every row that failed
                    request.fail(own[1] if own else error)
    for request in requests.values():
        if request.chain is None:
            request.pick = request.end_tokens[0]
    if requests:
        _torch.force(logits, list(requests), [request.pick or 0 for request in requests.values()])
