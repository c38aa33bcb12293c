"""Print what transformers computes for a checkpoint, for the converter's test to compare with.

Needs torch and transformers. For each model that the test names:

    python scripts/original_logits.py OWNER/NAME > internal/model/convert/testdata/NAME.json
"""

import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

TEXT = "In 1987, the café's keeper wrote:\n\n  “It's 12.5 km to 東京 🙂” and then he went to"
BEST = 20
STRIDE = 997


def describe(repo: str) -> dict[str, object]:
    """Return a text's tokens, and the best logits after it along with a spread of the others."""
    tokenizer = AutoTokenizer.from_pretrained(repo)
    model = AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32)
    tokens = tokenizer.encode(TEXT)
    with torch.no_grad():
        logits = model(torch.tensor([tokens])).logits[0, -1]
    ids = logits.topk(BEST).indices.tolist() + list(range(0, len(logits), STRIDE))
    chat = []
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": TEXT}]
        chat = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
    return {
        "model": repo,
        "text": TEXT,
        "tokens": tokens,
        "chat_tokens": chat,
        "logits": {i: round(logits[i].item(), 4) for i in ids},
    }


if __name__ == "__main__":
    sys.stdout.write(json.dumps(describe(sys.argv[1])) + "\n")
