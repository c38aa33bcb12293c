"""Follows a serving engine's requests, each with a chain that the operator allows."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence

import torch

from . import _torch
from ._chain import Chain
from ._library import Error
from ._manifest import Manifest
from ._vllm_hooks import Failure


class Request:
    """One sequence's chain, which outlasts preemption. A failure ends only it, since an exception stops the engine.

    The engine may throw picks away and ask again. A token that the chain has accepted is then given again with no
    new draw, so the text is that of an undisturbed run.
    """

    def __init__(self, manifest: Manifest | None, seed: int, end_token: int) -> None:
        self.manifest, self.seed, self.end_token = manifest, seed, end_token
        self.chain: Chain | None = None
        self.shortlist = 0
        self.prompt: list[int] | None = None
        self.tokens: list[int] = []  # generated and accepted
        self.pick: int | None = None  # the one after those
        self.position = 0  # how many of the tokens the engine has
        self.failure: Failure | None = None
        self._before_pick: Chain | None = None  # while the pick may have come from the wrong logits

    def advance(self, token: int) -> None:
        """Follows the engine by one token, which is -1 while the last pick is still on the device."""
        self.position += 1
        if self.position > len(self.tokens):
            self._accept(token if token >= 0 or self.pick is None else self.pick)

    def resume(self, prompt: Sequence[int], generated: Sequence[int]) -> None:
        """Follows the engine to any place: at first, after preemption, and after a pick that it threw away."""
        own = [*self.tokens, *([] if self.pick is None else [self.pick])]
        generated = [own[i] if token < 0 and i < len(own) else token for i, token in enumerate(generated)]
        shared = min(len(generated), len(self.tokens))
        if self.prompt != list(prompt) or len(generated) > len(own) or generated[:shared] != self.tokens[:shared]:
            self._start(prompt, len(generated))
        for token in generated[len(self.tokens) :]:
            self._accept(token)
        self.position = len(generated)

    def _start(self, prompt: Sequence[int], generated: int) -> None:
        self.prompt, self.tokens, self.pick, self.failure, self._before_pick = list(prompt), [], None, None, None
        # Tokens that no chain here picked, as on another engine, used up draws that must not come again.
        seed = random.Random(f"{self.seed} {generated}").getrandbits(63) if generated else self.seed
        try:
            if self.manifest is None:
                raise Error("this worker's $WASMSAMPLE_CHAINS has no such chain")
            self.chain = Chain(self.manifest, seed=seed)
            self.shortlist = self.chain.shortlist
            self.chain.prime(prompt)
        except (Error, ValueError) as error:
            self.fail(error)

    def _accept(self, token: int) -> None:
        self.tokens.append(token)
        self.pick = self._before_pick = None
        try:
            if self.chain is not None:
                self.chain.accept(token)
        except Error as error:
            self.fail(error)

    def prepare(self, may_be_prefill: bool) -> None:
        """Comes before each step. The logits of a step that may be mid-prefill must leave no trace in the chain."""
        if self.position < len(self.tokens):
            return
        if self._before_pick is not None:
            self.chain, self._before_pick, self.pick, self.failure = self._before_pick, None, None, None
        try:
            if may_be_prefill and self.pick is None and self.chain is not None:
                self._before_pick = self.chain.clone()
        except Error as error:
            self.fail(error)

    def needs_pick(self) -> bool:
        return self.position == len(self.tokens) and self.pick is None

    def token(self) -> int:
        """That which the engine must take now."""
        if self.position < len(self.tokens):
            return self.tokens[self.position]
        if self.pick is None:
            self.pick = self.end_token
        return self.pick

    def fail(self, error: Exception | str) -> None:
        self.chain, self.pick, self.failure = None, None, Failure(len(self.tokens), str(error))


def steer(logits: torch.Tensor, requests: Mapping[int, Request]) -> None:
    """Leaves each request's row with only its chain's pick. No other row is touched, or leaves the device."""
    for is_short in (True, False):
        batch = {
            row: (r, r.chain)
            for row, r in requests.items()
            if r.chain is not None and r.needs_pick() and (r.shortlist > 0) == is_short
        }
        if batch:
            chain = Chain.join(chain for _, chain in batch.values())
            picks, error = _torch.pick_each(chain, logits[list(batch)], _torch.shortlist_of(chain, logits))
            for i, ((request, _), pick) in enumerate(zip(batch.values(), picks, strict=True)):
                request.pick = pick
                if error is not None and pick < 0:
                    own = re.search(f"^row {i}: (.*)", str(error), re.MULTILINE)  # it tells of every row that failed
                    request.fail(own[1] if own else error)
    if requests:
        _torch.force(logits, list(requests), [request.token() for request in requests.values()])
