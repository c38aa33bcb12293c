"""Runs a wasmsample manifest on NumPy arrays.

`wasmsample.transformers` and `wasmsample.vllm` have logits processors.
"""

from ._chain import Chain
from ._library import Error
from ._manifest import Manifest
from ._vocab import Vocab

__all__ = ["Chain", "Error", "Manifest", "Vocab"]
