"""A logits processor for Hugging Face transformers."""

from __future__ import annotations

import os
from collections.abc import Collection

import torch
from transformers import LogitsProcessor, PreTrainedTokenizerBase

from . import _torch
from ._chain import Chain
from ._manifest import Manifest
from ._vocab import Vocab


class ChainLogitsProcessor(LogitsProcessor):
    """Runs a manifest on each sequence of a call to `generate`.

    If the manifest selects, each row keeps only its pick, so pass `do_sample=False`. If not, `generate` goes on to
    sample or search as usual. It serves one call at a time.
    """

    def __init__(
        self,
        manifest: Manifest | str | os.PathLike[str],
        tokenizer: PreTrainedTokenizerBase,
        *,
        seed: int | None = None,
        end_tokens: Collection[int] | int | None = None,
        attention_mask: torch.Tensor | None = None,
    ) -> None:
        """A path is opened with the tokenizer's vocabulary, and row i has the seed plus i.

        `end_tokens` is the model's `generation_config.eos_token_id`, if that has more than the tokenizer's. Padding is
        the run of pad tokens that starts a row; give `attention_mask` if a prompt itself starts with that token.
        """
        self._manifest, self._tokenizer, self._seed, self._mask = (
            manifest,
            tokenizer,
            seed,
            attention_mask,
        )
        self._end_tokens = [end_tokens] if isinstance(end_tokens, int) else list(end_tokens or ())
        self._stops = {tokenizer.eos_token_id, tokenizer.pad_token_id, *self._end_tokens}
        self._seen: torch.Tensor | None = None
        self._ended: dict[int, int] = {}
        self.chain: Chain | None = None
        """That of the latest call to `generate`, whose `seed` repeats it."""

    def reset(self) -> None:
        """Makes the next input a prompt. That takes a call only if it is exactly the last output."""
        self._seen = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        manifest = self._open(scores.shape[1])
        if (chain := self._follow(input_ids)) is None:
            chain = self._start(manifest, input_ids)
        self.chain, self._seen = chain, input_ids
        rows = [row for row in range(len(chain)) if row not in self._ended]
        running = Chain.join(chain[row] for row in rows) if self._ended else chain
        # generate may keep the scores that it passed, as its raw logits.
        if manifest.selects:
            tokens, changed = dict(self._ended), torch.empty_like(scores)
            if rows:
                shortlist = _torch.shortlist_of(running, scores) if manifest._sized else 0
                picks = _torch.pick(running, scores[rows] if self._ended else scores, shortlist)
                tokens.update(zip(rows, picks, strict=True))
        else:
            tokens, changed = (
                self._ended,
                scores.detach().to("cpu", torch.float32, copy=True).contiguous(),
            )
            for row in rows:
                chain[row].apply(changed[row].numpy())
        _torch.force(changed, list(tokens), list(tokens.values()))
        return changed.to(scores)

    def _open(self, size: int) -> Manifest:
        if not isinstance(self._manifest, Manifest):  # only the scores tell the vocabulary's size
            vocab = Vocab.from_tokenizer(self._tokenizer, size=size, end_tokens=self._end_tokens)
            self._manifest = Manifest(self._manifest, vocab=vocab)
        return self._manifest

    def _start(self, manifest: Manifest, prompts: torch.Tensor) -> Chain:
        pad, mask = self._tokenizer.pad_token_id, self._mask
        if mask is None:
            mask = (prompts != (-1 if pad is None else pad)).cumsum(1) > 0
        elif mask.shape[1] != prompts.shape[1] or len(prompts) % len(mask):
            raise ValueError("the attention_mask is not that of these prompts")
        # Beams and return sequences repeat each prompt.
        mask = mask.repeat_interleave(len(prompts) // len(mask), 0).bool().cpu()
        chain, self._ended = Chain(manifest, seed=self._seed, sequences=len(prompts)), {}
        for row, prompt in enumerate(prompts.cpu()):
            chain[row].prime(prompt[mask[row]].numpy())
        return chain

    def _follow(self, input_ids: torch.Tensor) -> Chain | None:
        """Returns the chain with each row's new token accepted, or None if these are new prompts."""
        seen, before, chain = self._seen, input_ids[:, :-1], self.chain
        if seen is None or chain is None or seen.shape != before.shape:
            return None
        if not torch.equal(seen, before):  # beam search reorders and copies rows
            found, parents = (before[:, None] == seen[None]).all(2).max(1)
            if not found.all():
                return None
            chain = Chain.join(chain[parent].clone() for parent in parents.tolist())
            self._ended = {
                row: self._ended[parent] for row, parent in enumerate(parents.tolist()) if parent in self._ended
            }
        last = input_ids[:, -1].tolist()
        # A row that has ended gets padding, which no stage should see.
        self._ended |= {row: token for row, token in enumerate(last) if token in self._stops}
        rows = [row for row in range(len(last)) if row not in self._ended]
        (Chain.join(chain[row] for row in rows) if self._ended else chain).accept([last[row] for row in rows])
        return chain
