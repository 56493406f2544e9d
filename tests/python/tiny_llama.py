"""Tiny decoders with random weights, saved as the hub holds real ones."""

import tokenizers
import torch
import transformers

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ bos_token + message.role }}\n"
    "{{ message.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant{% endif %}"
)


def _tokenizer():
    """A token for each byte, after the two special ones."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    words = ["<s>", "</s>", *sorted(byte_level.alphabet()), "th"]
    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("t", "h")]))
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="</s>",
        chat_template=CHAT_TEMPLATE,
    )


def save(folder, model_type="llama", shard_size="1GB", **changes):
    """Returns the model in f32. Its weights are exactly those of the files, in bf16."""
    tokenizer = _tokenizer()
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 160,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 2048,
        "tie_word_embeddings": True,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    config = transformers.AutoConfig.for_model(model_type, **settings | changes)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    # Biases start as 0 and norms as 1, which would hide a fault in their use.
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean="norm" in name, std=0.2)
    model.bfloat16().save_pretrained(folder, max_shard_size=shard_size)
    tokenizer.save_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32
    )
