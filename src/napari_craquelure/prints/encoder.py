"""The image half of SigLIP (Zhai et al., 2023): a vision transformer that was trained to match pictures to captions."""

from functools import partial

import torch
from safetensors import safe_open
from torch import Tensor, nn

from napari_craquelure.features.devices import place
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.hub import HubModel
from napari_craquelure.progress import Progress

MODEL = HubModel("subject model", "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 813)
SIDE = 224  # px
WIDTH = 768  # of a token, and of the embedding
_PATCH = 16  # px
_LAYERS = 12
_HEADS = 12
_PREFIX = "vision_model."


class Encoder(nn.Module):
    """From (B, 1, 224, 224) grey pictures between 0 and 1 to (B, 768) embeddings. Parts have the file's names."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.ModuleDict(
            {
                "patch_embedding": nn.Conv2d(3, WIDTH, _PATCH, _PATCH),
                "position_embedding": nn.ParameterDict({"weight": torch.empty((SIDE // _PATCH) ** 2, WIDTH)}),
            }
        )
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(*(_Layer() for _ in range(_LAYERS)))})
        self.post_layernorm = _Norm()
        self.head = _AttentionPool()

    def forward(self, pictures: Tensor) -> Tensor:
        patches = self.embeddings["patch_embedding"](2 * pictures.expand(-1, 3, -1, -1) - 1).flatten(2).mT
        tokens = self.encoder["layers"](patches + self.embeddings["position_embedding"].weight)
        return self.head(self.post_layernorm(tokens))


def load_encoder(folder: PathLike | None, progress: Progress) -> Encoder:
    """From a folder that holds the model's file, or else from Hugging Face, the first time only."""
    with reading(MODEL.fetch(folder, progress), f"the model {MODEL.repository}") as path, safe_open(path, "pt") as file:
        names = filter(lambda name: name.startswith(_PREFIX), file.keys())
        weights = {name.removeprefix(_PREFIX): file.get_tensor(name) for name in names}
        with torch.device("meta"):  # drawing random weights would take longer than reading the real ones
            encoder = Encoder()
        try:
            encoder.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise ValueError("it is another model") from error
    return place(encoder.eval(), torch.linspace(0, 1, SIDE).expand(1, 1, SIDE, SIDE))


_Norm = partial(nn.LayerNorm, WIDTH, eps=1e-6)


class _Perceptron(nn.Sequential):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.activation = nn.GELU(approximate="tanh")
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer_norm1 = _Norm()
        self.self_attn = nn.ModuleDict({f"{name}_proj": nn.Linear(WIDTH, WIDTH) for name in ("q", "k", "v", "out")})
        self.layer_norm2 = _Norm()
        self.mlp = _Perceptron()

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.layer_norm1(tokens)
        heads = (self.self_attn[f"{name}_proj"](normed).unflatten(2, (_HEADS, -1)).transpose(1, 2) for name in "qkv")
        attended = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        tokens = tokens + self.self_attn["out_proj"](attended)
        return tokens + self.mlp(self.layer_norm2(tokens))


class _AttentionPool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.empty(1, 1, WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, _HEADS, batch_first=True)
        self.layernorm = _Norm()
        self.mlp = _Perceptron()

    def forward(self, tokens: Tensor) -> Tensor:
        pooled = self.attention(self.probe.expand(len(tokens), -1, -1), tokens, tokens, need_weights=False)[0][:, 0]
        return pooled + self.mlp(self.layernorm(pooled))
