"""Times llguidance for `make grammar-bench`.

It reads jobs and writes their times, as lines of JSON.
Its arguments are a tokenizer.json and the token that ends the text.
"""

import ctypes
import json
import sys
from time import perf_counter_ns

import llguidance


def one_pass(matcher: llguidance.LLMatcher, tokens: list[int], size: int) -> list[int]:
    """Returns the nanoseconds for each token. It uses the API that does not copy the mask."""
    mask = (ctypes.c_uint32 * ((size + 31) // 32))()
    address, length = ctypes.addressof(mask), ctypes.sizeof(mask)
    times = []
    for token in tokens:
        start = perf_counter_ns()
        matcher.unsafe_compute_mask_ptr(address, length)
        matcher.consume_token(token)
        times.append(perf_counter_ns() - start)
        if matcher.is_error():
            sys.exit(matcher.get_error())
    return times


def main() -> None:
    tokenizer = llguidance.LLTokenizer(sys.argv[1], eos_token=int(sys.argv[2]))
    for line in sys.stdin:
        job = json.loads(line)
        # llguidance's translation from GBNF is in Python, and is not timed.
        grammar = llguidance.grammar_from(job["kind"], job["text"])
        start = perf_counter_ns()
        matcher = llguidance.LLMatcher(tokenizer, grammar)
        elapsed = perf_counter_ns() - start
        cold = one_pass(matcher, job["tokens"], tokenizer.vocab_size)
        matcher.reset()
        warm = one_pass(matcher, job["tokens"], tokenizer.vocab_size)
        print(json.dumps({"compile": elapsed, "cold": cold, "warm": warm}), flush=True)


if __name__ == "__main__":
    main()
