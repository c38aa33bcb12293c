"""Moves logits and picks between a device and a chain."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from ._chain import Chain
from ._library import Error

# This many extra logits are fetched with a shortlist. They show whether a tie at the shortlist's end could extend
# to logits that stay on the device.
_TIE_MARGIN = 32


def shortlist_of(chain: Chain, logits: torch.Tensor) -> int:
    """Returns 0 on the CPU, where the library reads a whole row faster than torch finds the row's best logits."""
    return 0 if logits.is_cpu else chain.shortlist


def pick(chain: Chain, logits: torch.Tensor, shortlist: int = 0) -> list[int]:
    """Samples each row. With a shortlist, only about that many logits of each leave the device."""
    logits = logits.detach()
    if 0 < shortlist < logits.shape[1] - _TIE_MARGIN:
        best, ids = logits.topk(shortlist + _TIE_MARGIN)
        best = best.float().cpu()
        if ((best[:, shortlist - 1] > best[:, -1]) | (best[:, -1] == -math.inf)).all():
            return list(chain.sample(best.numpy(), ids=ids.int().cpu().numpy()).tolist())
    return list(chain.sample(logits.cpu().float().numpy()).tolist())


def pick_each(chain: Chain, logits: torch.Tensor, shortlist: int) -> tuple[list[int], Error | None]:
    """Is like `pick`, but returns an error instead of raising it, with -1 as the pick of each row that failed."""
    try:
        return pick(chain, logits, shortlist), None
    except Error as error:
        return error.tokens or [-1] * len(chain), error


def forced_logits(like: torch.Tensor, tokens: Sequence[int]) -> torch.Tensor:
    """Returns new logits in which each row has 0 for its token, and -inf for all others."""
    if like.is_cpu and like.dtype == torch.float32 and len(tokens) == 1:  # waking torch's threads would take longer
        row = np.full(like.shape, -math.inf, np.float32)
        row[0, tokens[0]] = 0
        return torch.from_numpy(row)
    return torch.full_like(like, -math.inf).scatter_(1, torch.tensor(tokens, device=like.device)[:, None], 0)


def force(logits: torch.Tensor, rows: Sequence[int], tokens: Sequence[int]) -> None:
    """Bans all but one token in each given row, in place, so that any sampling by the engine picks that token."""
    places = torch.tensor([rows, tokens], dtype=torch.long).to(logits.device)
    if len(rows) == len(logits):
        logits.fill_(-math.inf)
    else:
        logits.index_fill_(0, places[0], -math.inf)
    logits[places[0], places[1]] = 0
