"""A logits processor for vLLM, which finds it by its entry point. docs/vllm.md is the guide.

vLLM's V1 engine has had two interfaces for one. Up to 0.33 its first model runner reports each change to the
batch. Its second runner, the only one from 0.34 on, gives each request a fixed slot.
"""

from __future__ import annotations

import importlib
import random
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from ._manifest import Manifest, open_for_model
from ._requests import Request, allowed, steer

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig
    from vllm.v1.sample.logits_processor import BatchUpdate
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsContext, LogitsProcRequestState

_ARGUMENT = "wasmsample"


def _interfaces() -> list[type]:
    found = []
    for module in ("vllm.v1.sample.logits_processor", "vllm.v1.worker.gpu.sample.logits_processor"):
        try:
            found.append(importlib.import_module(module).LogitsProcessor)
        except ModuleNotFoundError as error:
            if error.name == "vllm" or not module.startswith(str(error.name)):
                raise
    return found


class _Chains:
    """The operator's manifests, opened for one model."""

    def __init__(self, config: VllmConfig) -> None:
        self.manifests: dict[str, Manifest] = {}
        model = config.model_config
        # Every rank of a tensor-parallel model samples, and all must draw the same seeds.
        self._seeds = random.Random(f"{model.seed} {config.parallel_config.data_parallel_rank}")
        if not allowed():
            return
        if config.speculative_config is not None:
            raise ValueError("wasmsample cannot run with speculative decoding; unset WASMSAMPLE_CHAINS")
        if getattr(config.parallel_config, "enable_batch_sharded_sampling", False):
            raise ValueError("wasmsample cannot run with batch-sharded sampling, which moves a request between ranks")
        from vllm.tokenizers import cached_tokenizer_from_config

        ends = model.try_get_generation_config().get("eos_token_id")
        ends = [ends] if isinstance(ends, int) else ends or []
        tokenizer = cached_tokenizer_from_config(model)
        opened = open_for_model(allowed().values(), tokenizer, model.get_vocab_size(), ends, model.max_model_len)
        for (name, path), manifest in zip(allowed().items(), opened, strict=True):
            self.manifests[name] = manifest
            if not manifest.selects:
                raise ValueError(f"{path}: its last stage must select the token, as dist does")

    def request(self, params: SamplingParams) -> Request | None:
        if (name := (params.extra_args or {}).get(_ARGUMENT)) is None:
            return None
        seed = self._seeds.getrandbits(31) if params.seed is None else params.seed
        # With ignore_eos, or a model that has no end token, only max_tokens can stop a request that has failed.
        ends = sorted(params.all_stop_token_ids, key=lambda token: (token != params.eos_token_id, token)) or [0]
        return Request(str(name), self.manifests.get(str(name)), seed, ends)


@dataclass(eq=False)
class _Entry:
    request: Request
    prompt: list[int]
    output: list[int]  # vLLM's own, which it appends to


class _MovingBatch:
    """For the first runner, in which a request's row changes."""

    def __init__(self, chains: _Chains) -> None:
        self.chains = chains
        self.rows: dict[int, _Entry] = {}

    def update(self, update: BatchUpdate) -> None:
        for row in update.removed:
            self.rows.pop(row, None)
        for row, params, prompt, output in update.added:
            self.rows.pop(row, None)
            if (request := self.chains.request(params)) is not None:
                # One that sits out a step is removed too, and comes back with the same params. Kept with those,
                # its chain lasts exactly as long as vLLM's own record of it. Requests for n > 1 can share them.
                kept = vars(params).setdefault("_wasmsample", [])
                if (entry := self._find(kept, output)) is None:
                    kept.append(entry := _Entry(request, prompt or [], output))
                entry.output, self.rows[row] = output, entry
        for source, target, direction in update.moved:
            moved, displaced = self.rows.pop(source, None), self.rows.pop(target, None)
            if moved is not None:
                self.rows[target] = moved
            if displaced is not None and direction.name == "SWAP":
                self.rows[source] = displaced

    def _find(self, kept: list[_Entry], output: list[int]) -> _Entry | None:
        """With asynchronous scheduling, a request comes back with a new list of the same tokens."""
        same_list = (entry for entry in kept if entry.output is output)
        same_tokens = (entry for entry in kept if entry.request.has_made(output) and entry not in self.rows.values())
        return next(same_list, None) or next(same_tokens, None)

    def requests(self) -> dict[int, Request]:
        for entry in self.rows.values():
            if entry.request.is_next(len(entry.output)):
                entry.request.advance(entry.output[-1])
            else:
                entry.request.start(entry.prompt, entry.output)
        return {row: entry.request for row, entry in self.rows.items()}


class _Slots:
    """For the second runner, whose tokens are on the device."""

    def __init__(self, chains: _Chains, states: LogitsProcRequestState) -> None:
        self.chains, self.states = chains, states
        self.slots: dict[int, Request | None] = {}

    def requests(self, context: LogitsContext) -> dict[int, Request]:
        requests, last_tokens, states = {}, None, self.states
        for row, slot in enumerate(context.idx_mapping_np.tolist()):
            request, length = self.slots.get(slot), int(context.seq_lens_upper_bound_np[row])
            if request is None or length < states.prefill_len.np[slot]:  # its pick would be thrown away
                continue
            prompt_length = int(states.prompt_len.np[slot])
            if request.is_next(length - prompt_length):
                last_tokens = last_tokens or context.input_ids.tolist()
                request.advance(last_tokens[row])
            else:
                tokens = states.all_token_ids.gpu[slot, :length].tolist()
                request.start(tokens[:prompt_length], tokens[prompt_length:])
            requests[row] = request
        return requests


class ChainLogitsProcessor(*_interfaces()):  # type: ignore[misc]
    """Samples each request that has `extra_args={"wasmsample": NAME}` by that manifest of $WASMSAMPLE_CHAINS."""

    def __init__(self, vllm_config: VllmConfig, *arguments: Any, **named: Any) -> None:  # noqa: ANN401
        """The first runner also gives a device and a flag, and the second its requests' states."""
        self._chains = _Chains(vllm_config)
        self._batch = _MovingBatch(self._chains)
        self._slots = _Slots(self._chains, arguments[0] if arguments else named.get("req_states"))

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        name = (sampling_params.extra_args or {}).get(_ARGUMENT)
        if name is not None and (not isinstance(name, str) or name not in allowed()):
            raise ValueError(
                f"{_ARGUMENT} must name one of this server's chains: {', '.join(allowed()) or 'it has none'}"
            )

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        if batch_update is not None:
            self._batch.update(batch_update)

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        request = self._slots.slots[req_idx] = self._chains.request(sampling_params)
        return request is not None

    def apply(self, logits: torch.Tensor, ctx: LogitsContext | None = None) -> torch.Tensor:
        requests = self._batch.requests() if ctx is None else self._slots.requests(ctx)
        steer(logits, requests)
        return logits
