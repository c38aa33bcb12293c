from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


@dataclass(frozen=True, eq=False)
class Vocab:
    """What grammars, and other stages that read text, know of a model's tokens."""

    pieces: Sequence[bytes] = field(repr=False)
    """One for each logit. A special token's is its name."""
    end_tokens: Collection[int] = ()
    begin_tokens: Collection[int] = ()
    control_tokens: Collection[int] = ()
    tokenize: Callable[[str, bool], Sequence[int]] | None = None
    """Splits a text, adding no marker. With True, special tokens' names are those tokens."""

    @classmethod
    def from_tokenizer(
        cls,
        tokenizer: PreTrainedTokenizerBase,
        *,
        size: int | None = None,
        end_tokens: Collection[int] = (),
    ) -> Vocab:
        """Reads a Hugging Face tokenizer of the byte-level or the SentencePiece kind.

        Give `size` if a row of logits has another length than the tokenizer, and in `end_tokens` any that end
        generation besides its own.
        """
        to_bytes, ids = _piece_reader(tokenizer), tokenizer.get_vocab()
        size = size or max(ids.values()) + 1
        added = tokenizer.added_tokens_decoder
        pieces = {i: name.encode() if i in added else to_bytes(name) for name, i in ids.items()}
        control = {i for i, token in added.items() if token.special} | set(tokenizer.all_special_ids)

        def tokenize(text: str, special: bool) -> list[int]:
            return list(tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not special))

        def known(tokens: Collection[int | None]) -> frozenset[int]:
            return frozenset(i for i in tokens if i is not None and i < size)

        return cls(
            [pieces.get(i, b"") for i in range(size)],
            end_tokens=known([tokenizer.eos_token_id, *end_tokens]),
            begin_tokens=known([tokenizer.bos_token_id]),
            control_tokens=known(control | (set(range(size)) - pieces.keys())),
            tokenize=tokenize,
        )


def _piece_reader(tokenizer: PreTrainedTokenizerBase) -> Callable[[str], bytes]:
    """Decoding a token by itself would lose its leading space, and any part of a character."""
    decoder = getattr(getattr(tokenizer, "backend_tokenizer", None), "decoder", None)
    described = json.loads(decoder.__getstate__()) if decoder else {}
    kinds = {step.get("type") for step in described.get("decoders", [described])}
    if "ByteLevel" in kinds:
        # A byte that does not print stands as a character from U+0100 on, in order.
        hidden = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
        table = {0x100 + place: byte for place, byte in enumerate(hidden)}
        return lambda name: (
            name.translate(table).encode("latin-1") if max(name) < chr(0x100 + len(hidden)) else name.encode()
        )
    if kinds & {"Metaspace", "ByteFallback"}:
        return lambda name: (
            bytes.fromhex(name[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", name) else name.replace("▁", " ").encode()
        )
    raise ValueError(f"cannot tell the bytes of a {type(tokenizer).__name__}'s tokens")
