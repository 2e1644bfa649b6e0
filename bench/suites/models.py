"""GPT-2 with the sizes of distilgpt2 and random weights, in the transformers package. models.cpp has it in Kiln.

Decoding calls the model in a plain loop, which costs less than `generate`. Training uses PyTorch's fused AdamW.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from suites.support.programs import Array, Program, Suite, Torch, TorchCompile, noise


def random_model(p: Any) -> Any:
    transformers = importlib.import_module("transformers")
    config = transformers.GPT2Config(n_layer=6, attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
    model = transformers.GPT2LMHeadModel(config).to(p.device)
    for seed, (name, weight) in enumerate(sorted(model.transformer.named_parameters())):
        is_gain = weight.ndim == 1 and name.endswith("weight")
        weight.data.copy_((p.put(noise(tuple(weight.shape), seed)) - 0.5) * 0.125 + is_gain)
    return model


def decoding(count: int) -> Program:
    model_for = functools.cache(lambda p: random_model(p).eval())

    def run(p: Any) -> Array:
        if isinstance(p, TorchCompile):  # the cache grows with every token
            raise NotImplementedError
        unread, cache, tokens = list(range(1, 9)), None, list[int]()
        with p.xp.inference_mode():
            while len(tokens) < count:
                result = model_for(p)(p.xp.tensor([unread], device=p.device), past_key_values=cache, logits_to_keep=1)
                unread, cache = [int(result.logits[0, -1].argmax())], result.past_key_values
                tokens += unread
        return p.xp.tensor(tokens)

    return Program([], run, loops=True)


def training(batch: int, length: int) -> Program:
    @functools.cache
    def step_for(p: Any) -> Callable[[], tuple[Array, Array]]:
        model = random_model(p).train()
        optimizer = p.xp.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0.01, fused=True)
        tokens = (p.put(noise((batch, length + 1), 0)) * 50_000).long()

        def loss_of(tokens: Array) -> Array:
            logits = model(tokens[:, :-1], use_cache=False).logits
            return p.nn.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

        forward = p.xp.compile(loss_of, dynamic=False) if isinstance(p, TorchCompile) else loss_of

        def step() -> tuple[Array, Array]:
            loss = forward(tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach(), model.transformer.h[0].mlp.c_fc.weight.detach()

        return step

    return Program([], lambda p: step_for(p)(), loops=True)


def programs(device: str) -> dict[str, Program]:
    return {
        "gpt2_first_token": decoding(1),
        "gpt2_decode": decoding(300),
        "gpt2_train": training(8, 512) if device == "gpu" else training(2, 128),
    }


SUITE = Suite(programs, {"torch": Torch, "torch-compile": TorchCompile})
