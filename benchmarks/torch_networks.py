"""PyTorch's own networks with seeded weights, and their exports to ONNX."""

import contextlib
import io
import random
import warnings

import torch
import torchvision
from torch.fx.experimental.optimization import fuse

TOKENS = 128
# Networks of timm that take 224x224 images, by their kind.
TIMM_KINDS = {
    "residual": "resnext50_32x4d res2net50_26w_4s seresnet50 resnest26d cspdarknet53 dla34",
    "mobile": "ghostnet_100 mixnet_s rexnet_100 mnasnet_100 tinynet_b hardcorenas_a",
    "branching": "ese_vovnet39b dpn68 hrnet_w18_small selecsls42b xception41 repvgg_a2",
    "transformer": "deit_small_patch16_224 pit_s_224 cait_xxs24_224 twins_svt_small pvt_v2_b1",
    "mixer": "mixer_b16_224 resmlp_12_224 gmlp_s16_224 poolformer_s12 convmixer_768_32",
    "hybrid": "levit_128 efficientformer_l1 edgenext_small visformer_small coatnet_nano_rw_224",
}


def drawn(seed):
    """One network of each kind."""
    generator = random.Random(seed)
    return [f"timm/{generator.choice(names.split())}" for names in TIMM_KINDS.values()]


class Encoder(torch.nn.Module):
    """BERT-base from tokens and their mask to the last hidden state."""

    def __init__(self, layers):
        import transformers  # Slow to import.

        super().__init__()
        config = transformers.BertConfig(num_hidden_layers=layers)
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, tokens, mask):
        # In this form the library takes the mask as it is, and does not wait to look at it.
        embedded = self.bert.embeddings(tokens)
        bias = (1 - mask[:, None, None, :].to(embedded.dtype)) * torch.finfo(embedded.dtype).min
        return self.bert.encoder(embedded, attention_mask=bias).last_hidden_state


def network(name, layers=12):
    """ "bert", "timm/NAME" or a model of torchvision's, in float32 on the CPU.

    Batch norm is folded wherever PyTorch's own pass can do that.
    """
    torch.manual_seed(0)
    if name == "bert":
        return Encoder(layers).eval()
    if name.startswith("timm/"):
        import timm  # Slow to import.

        model = timm.create_model(name.removeprefix("timm/"), exportable=True)
    else:
        model = torchvision.models.get_model(name, weights=None)
    # With its initial statistics a deep network's activations vanish or explode. These keep them
    # at a trained one's size, and the offsets keep most units alive, as training does.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.uniform_(module.bias, 0.2, 0.8)
        elif isinstance(module, torch.nn.Linear) and not module.weight.any():  # ViT's head.
            torch.nn.init.normal_(module.weight, std=0.02)
    with torch.no_grad():
        model(*inputs(name, 8))
    if name.startswith("timm/"):
        # After a ReLU, a channel that was nearly dead in that batch would amplify the next one.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.running_var.clamp_(min=module.running_var.mean())
    # The pass cannot trace every network, and the exporter takes no bare fx module.
    with contextlib.suppress(torch.fx.proxy.TraceError, TypeError):
        model = torch.nn.Sequential(fuse(model.eval()))
    return model.eval()


def inputs(name, batch):
    generator = torch.Generator().manual_seed(batch)
    if name != "bert":
        return (torch.randn(batch, 3, 224, 224, generator=generator),)
    lengths = torch.randint(TOKENS // 2, TOKENS, (batch, 1), generator=generator)
    tokens = torch.randint(1000, 30000, (batch, TOKENS), generator=generator)
    return tokens, (torch.arange(TOKENS) < lengths).long()


def export(model, example, *, any_batch=True):
    file, names = io.BytesIO(), [f"input{i}" for i in range(len(example))]
    axes = {name: {0: "batch"} for name in names if any_batch}
    # With gradients on, attention keeps off a fast path that the exporter does not know.
    with warnings.catch_warnings(), torch.enable_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            example,
            file,
            input_names=names,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()
