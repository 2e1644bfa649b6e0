"""Compares the gpt2 example's greedy tokens with those of transformers. It needs a model's folder, so no test runs it.

python3 test/examples/gpt2_check.py build/release/examples/gpt2 build/models/distilbert/distilgpt2
"""

import argparse
import importlib
import subprocess
import sys

PROMPTS = [
    "The meaning of life is",
    "In 1969,  they'd landed\n\non the Moon; it cost $25,400,000,000. Then",
    "Naïve café owners in Zürich said “こんにちは” 🙂<|endoftext|>Breaking news:",
]
TOKENS = 64


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the gpt2 example")
    parser.add_argument("model", help="a model's folder")
    args = parser.parse_args()
    transformers = importlib.import_module("transformers")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{args.model}/tokenizer.json")
    model = transformers.GPT2LMHeadModel.from_pretrained(args.model)
    differing = 0
    for prompt in PROMPTS:
        given = tokenizer(prompt, return_tensors="pt").input_ids
        theirs = model.generate(given, max_new_tokens=TOKENS, do_sample=False)[0, given.shape[1] :].tolist()
        command = [args.program, "--model", args.model, "--tokens", str(TOKENS), "--ids", prompt]
        ours = [int(token) for token in subprocess.check_output(command, text=True).splitlines()[-1].split()]
        print(f"{len(ours)} tokens are the same" if ours == theirs else f"Kiln: {ours}\ntransformers: {theirs}")
        differing += ours != theirs
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
