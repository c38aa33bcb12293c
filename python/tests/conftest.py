import importlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def need(module):
    """Skips for want of a module, but not in CI."""
    if os.environ.get("CI") == "true":
        return importlib.import_module(module)
    return pytest.importorskip(module)


def rows(count, width=2000, seed=0):
    return np.random.default_rng(seed).gumbel(scale=1.5, size=(count, width)).astype(np.float32)


@pytest.fixture(scope="session")
def command():
    """Runs the Go command."""

    def run(*arguments):
        done = subprocess.run(
            ["go", "run", "./cmd/wasmsample", *map(str, arguments)],
            cwd=CHECKOUT,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def tokenizer():
    return need("transformers").AutoTokenizer.from_pretrained(MODEL, padding_side="left")
