"""Usage: to_gguf.py FOLDER FILE     Converts a dense Granite 4.0 model from safetensors to GGUF.

llama.cpp's own converter is not in its conda package, and needs PyTorch.
"""
import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - teaches numpy bfloat16
import numpy
from safetensors.numpy import load_file

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text())
out = gguf.GGUFWriter(sys.argv[2], "granite")

out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["shared_intermediate_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_head_count(config["num_attention_heads"])
out.add_head_count_kv(config["num_key_value_heads"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])
out.add_attention_scale(config["attention_multiplier"])
out.add_embedding_scale(config["embedding_multiplier"])
out.add_residual_scale(config["residual_multiplier"])
out.add_logit_scale(config["logits_scaling"])
out.add_chat_template((folder / "chat_template.jinja").read_text())

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
added = {
    token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    for token in tokenizer["added_tokens"]
}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("dbrx")
out.add_token_list(tokens)
out.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
out.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
tensors = load_file(folder / "model.safetensors")
for layer in range(config["num_hidden_layers"]):
    start = f"model.layers.{layer}."
    gate, up = numpy.split(tensors.pop(start + "shared_mlp.input_linear.weight"), 2)
    down = tensors.pop(start + "shared_mlp.output_linear.weight")
    for part, tensor in {"gate": gate, "up": up, "down": down}.items():
        tensors[f"{start}mlp.{part}_proj.weight"] = tensor
for name, tensor in tensors.items():
    tensor = tensor.astype("float32")
    if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    out.add_tensor(
        names.get_name(name, try_suffixes=[".weight"]),
        tensor.astype("float16") if tensor.ndim > 1 else tensor,
    )

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
