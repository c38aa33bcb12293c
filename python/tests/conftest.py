import importlib
import os
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

CHECKOUT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def need(module):
    """Imports a module. If it is missing, the test is skipped, or fails in CI."""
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


# The rest is for vLLM.
CHAINS = {
    "creative": (CHECKOUT / "manifests/creative.yaml").read_text(),
    "steady": "stages: [{native: top_k}, {native: mirostat}]",
    "digits": 'stages: [{native: grammar, params: {regex: "[0-9]{3}"}}, {native: dist}]',
    "faulty": "stages: [{wasm: min_p, limits: {fuel: 10}}, {native: dist}]",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chains")
    for name, text in CHAINS.items():
        (folder / f"{name}.yaml").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WASMSAMPLE_CHAINS", str(folder))
        yield folder


@pytest.fixture(scope="module")
def config(folder):
    from vllm.config import DeviceConfig, ModelConfig, VllmConfig

    # vLLM's check requires what only decoding needs, such as Triton.
    with mock.patch("vllm.platforms.cpu.CpuPlatform.check_and_update_config"):
        config = VllmConfig(device_config=DeviceConfig("cpu"))
    config.model_config = ModelConfig(MODEL, max_model_len=128)
    return config
