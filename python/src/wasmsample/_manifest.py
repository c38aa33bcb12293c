from __future__ import annotations

import ctypes
import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from . import _library
from ._vocab import Vocab

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Manifest:
    """A validated manifest with its plugins compiled. Any number of chains and threads can share it."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        text: str | None = None,
        vocab: Vocab | int | None = None,
        context_size: int = 0,
        ceilings: Mapping[str, str | int] | None = None,
        trusted_keys: Iterable[str] | None = None,
    ) -> None:
        """Reads the file, or else `text`, whose paths are then relative to that of the file.

        `vocab` may be only a size. `ceilings` bound plugins' limits, as in `{"memory": "32MiB"}`. With
        `trusted_keys`, a plugin that is not bundled must be signed by one of those minisign public keys.
        """
        if path is None and text is None:
            raise TypeError("a manifest needs a path or a text")
        options = _library.Options(struct_size=ctypes.sizeof(_library.Options), context_size=_int32(context_size))
        options.ceilings = _library.text(
            " ".join(f"{name}={str(most).replace(' ', '')}" for name, most in (ceilings or {}).items())
        )
        if text is not None:
            options.text = _library.text(text)
        if trusted_keys is not None:
            options.trusted_keys = _library.text(
                trusted_keys if isinstance(trusted_keys, str) else "\n".join(trusted_keys)
            )
        if isinstance(vocab, Vocab):
            _lend(vocab, options)
        else:
            options.vocab_size = _int32(vocab or 0)
        number = _library.call(
            "manifest_open", _library.text("manifest" if path is None else os.fspath(path)), ctypes.byref(options)
        )
        self._handle = _library.Handle("manifest", number, needs=options)
        self.selects = bool(_library.call("manifest_selects", number))
        """Whether its stages end by selecting a token. If not, they only change the logits."""
        self._sized = options.vocab_size > 0

    def close(self) -> None:
        """Frees it now, and not when the last reference to it goes. Its chains go on working."""
        self._handle.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_for_model(
    paths: Iterable[str | os.PathLike[str]],
    tokenizer: PreTrainedTokenizerBase | None,
    size: int,
    end_tokens: Collection[int],
    context_size: int = 0,
) -> list[Manifest]:
    """A tokenizer that cannot be read matters only to stages that read text."""
    try:
        vocab = Vocab.from_tokenizer(tokenizer, size=size, end_tokens=end_tokens)
    except ValueError as unreadable:
        try:
            return [Manifest(path, vocab=size, context_size=context_size) for path in paths]
        except _library.Error as error:
            raise error from unreadable
    return [Manifest(path, vocab=vocab, context_size=context_size) for path in paths]


def _int32(count: int) -> int:
    if not 0 <= count < 1 << 31:
        raise ValueError(f"{count} cannot be a number of tokens")
    return count


def _lend(vocab: Vocab, options: _library.Options) -> None:
    flags = np.zeros(len(vocab.pieces), np.uint8)
    for bit, tokens in enumerate([vocab.end_tokens, vocab.begin_tokens, vocab.control_tokens]):
        if not all(0 <= token < len(flags) for token in tokens):
            raise ValueError("a special token is outside the vocabulary")
        flags[list(tokens)] |= 1 << bit
    options.vocab_size, options.flags, options.pieces = (
        len(flags),
        flags.tobytes(),
        b"".join(vocab.pieces),
    )
    options.piece_ends = np.cumsum([len(piece) for piece in vocab.pieces], dtype=np.uint32).tobytes()
    if vocab.tokenize is not None:
        options.tokenize = _library.Tokenizer(_for_c(vocab.tokenize))


def _for_c(tokenize: Callable[[str, bool], Sequence[int]]) -> Callable[..., int]:
    def callback(
        _: int,
        text: int,
        length: int,
        special: int,
        out: ctypes.Array[ctypes.c_int32],
        capacity: int,
    ) -> int:
        try:
            tokens = tokenize(ctypes.string_at(text, length).decode(), bool(special))
            for i, token in enumerate(tokens[:capacity]):
                out[i] = token
            return len(tokens)
        except BaseException:  # none can pass through C
            logging.getLogger("wasmsample").exception("the tokenizer failed")
            return -1

    return callback
