"""llama.cpp as a contender, through its C API, so that Python costs it nothing."""

import logging
from pathlib import Path

import llama_cpp
import numpy as np

from .engine import Array, Decoder


class LlamaCpp(Decoder):
    def __init__(self, path: Path, threads: int, flash: bool, text: Array) -> None:
        super().__init__(text)
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama_cpp.llama_backend_init()
        model_options = llama_cpp.llama_model_default_params()
        model_options.n_gpu_layers = 0
        model = llama_cpp.llama_model_load_from_file(bytes(path), model_options)
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = len(text)
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash)
        self._context = model and llama_cpp.llama_init_from_model(model, options)
        if not self._context:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        vocabulary = llama_cpp.llama_model_get_vocab(model)
        self._logit_count = llama_cpp.llama_vocab_n_tokens(vocabulary)
        self._cache = llama_cpp.llama_get_memory(self._context)

    def read(self, tokens: Array, past: int) -> Array:
        llama_cpp.llama_memory_seq_rm(self._cache, 0, past, -1)
        ids = np.ctypeslib.as_ctypes(np.array(tokens, np.int32))
        batch = llama_cpp.llama_batch_get_one(ids, len(tokens))
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode failed with the status {status}")
        logits = llama_cpp.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (self._logit_count,)).copy()


def describe() -> str:
    """Names its instruction sets, since a build without them is no fair peer."""
    features = llama_cpp.llama_print_system_info().decode().partition(":")[2]
    names = [each.split()[0] for each in features.split("|") if each.strip()]
    return f"llama-cpp-python {llama_cpp.__version__} with {' '.join(names)}"
