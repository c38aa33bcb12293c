"""Moves logits and picks between a device and a chain."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from ._chain import Chain
from ._library import Error

# These come with a shortlist, to show that no tie at its end reaches the logits that were left behind.
_SPARE = 32


def shortlist_of(chain: Chain, logits: torch.Tensor) -> int:
    """On the CPU the library reads a whole row faster than torch finds the best of it."""
    return 0 if logits.is_cpu else chain.shortlist


def pick(chain: Chain, logits: torch.Tensor, shortlist: int = 0) -> list[int]:
    """Samples each row. With a shortlist, only about that many logits of each leave the device."""
    logits = logits.detach()
    if 0 < shortlist < logits.shape[1] - _SPARE:
        best, ids = logits.topk(shortlist + _SPARE)
        best = best.float().cpu()
        if ((best[:, shortlist - 1] > best[:, -1]) | (best[:, -1] == -math.inf)).all():
            return list(chain.sample(best.numpy(), ids=ids.int().cpu().numpy()).tolist())
    return list(chain.sample(logits.cpu().float().numpy()).tolist())


def pick_each(chain: Chain, logits: torch.Tensor, shortlist: int) -> tuple[list[int], Error | None]:
    """Gives -1 for a row that fails."""
    try:
        return pick(chain, logits, shortlist), None
    except Error as error:
        return error.tokens or [-1] * len(chain), error


def only(like: torch.Tensor, tokens: Sequence[int]) -> torch.Tensor:
    """Returns new logits with one token left in each row."""
    if like.is_cpu and like.dtype == torch.float32 and len(tokens) == 1:  # waking torch's threads would take longer
        row = np.full(like.shape, -math.inf, np.float32)
        row[0, tokens[0]] = 0
        return torch.from_numpy(row)
    return torch.full_like(like, -math.inf).scatter_(1, torch.tensor(tokens, device=like.device)[:, None], 0)


def force(logits: torch.Tensor, rows: Sequence[int], tokens: Sequence[int]) -> None:
    """Leaves each of those rows one token, so that whatever the engine then does picks it."""
    places = torch.tensor([rows, tokens], dtype=torch.long).to(logits.device)
    if len(rows) == len(logits):
        logits.fill_(-math.inf)
    else:
        logits.index_fill_(0, places[0], -math.inf)
    logits[places[0], places[1]] = 0
