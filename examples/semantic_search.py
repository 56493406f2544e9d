"""Ranks sentences by how near they are in meaning to a question.

    python examples/semantic_search.py "What makes bread rise?"

It needs onnxruntime, tokenizers and huggingface_hub, and downloads 90 MB once.
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import shapejit.onnxruntime

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "Yeast turns sugar into gas, which makes dough swell.",
    "The moon's gravity pulls the oceans into two bulges.",
    "A compiler translates source code into machine instructions.",
    "Swifts can stay in the air for ten months without landing.",
    "Central banks raise interest rates to slow inflation.",
    "A violin's strings are tuned a fifth apart.",
]

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_padding()  # To the longest of a batch: no length costs a compile.
session = shapejit.onnxruntime.session(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(texts: list[str]) -> NDArray[np.float64]:
    """One unit vector for each text: the direction of its tokens' mean."""
    batch = tokenizer.encode_batch(texts)
    mask = np.array([text.attention_mask for text in batch])
    feed = {
        "input_ids": np.array([text.ids for text in batch]),
        "token_type_ids": np.array([text.type_ids for text in batch]),
        "attention_mask": mask,
    }
    (states,) = session.run(None, feed)
    sums = (states * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


question = " ".join(sys.argv[1:]) or "Why are there tides?"
scores = embed(SENTENCES) @ embed([question])[0]
for index in np.argsort(-scores)[:3]:
    print(f"{scores[index]:5.2f}  {SENTENCES[index]}")
