"""Drives a test server, whose model says what came before <s>, with OpenAI's own client."""

import sys
from typing import Literal

import openai
import pydantic

client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2], _strict_response_validation=True)
hello = {"model": "parrot", "messages": [{"role": "user", "content": "hello<s>"}]}

assert [model.id for model in client.models.list()] == ["parrot", "parrot:best"]

whole = client.chat.completions.create(
    **hello, seed=7, logprobs=True, top_logprobs=2, extra_body={"sampler": "best"}
)
assert whole.choices[0].message.content == "hello"
assert whole.choices[0].logprobs.content[0].top_logprobs[0].token == "h"
assert whole.sampler == {"chain": "best", "revision": 1, "seed": 7, "repeatable": True}

with client.chat.completions.stream(**hello, stop="lo") as stream:
    reply = stream.get_final_completion().choices[0].message
assert reply.content == "hel"
again = client.chat.completions.create(model="parrot", messages=[reply, *hello["messages"]])
assert again.choices[0].message.content == "hello"


class Pet(pydantic.BaseModel):
    kind: Literal["cat", "dog"]


pet = client.chat.completions.parse(**hello, response_format=Pet).choices[0].message.parsed
assert pet.kind in ("cat", "dog")

text = client.completions.create(model="parrot", prompt=["ab<s>", "c<s>"], logprobs=1)
assert [choice.text for choice in text.choices] == ["ab", "c"]
assert text.choices[0].logprobs.text_offset == [0, 1, 2]

lenient = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2])  # it asks for base64
assert lenient.embeddings.create(model="parrot", input="abc").data[0].embedding == [3, 0.5]

try:
    client.with_options(api_key="wrong").models.list()
except openai.AuthenticationError as error:
    assert error.code == "invalid_api_key"
else:
    raise AssertionError("a wrong key was let in")
