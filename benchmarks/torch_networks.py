"""PyTorch's own networks with seeded weights, and their exports to ONNX."""

import io
import warnings

import torch
import torchvision
from torch.fx.experimental.optimization import fuse

TOKENS = 128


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
    """ "bert" or a model of torchvision's, in float32 on the CPU, with batch norm folded."""
    torch.manual_seed(0)
    if name == "bert":
        return Encoder(layers).eval()
    model = torchvision.models.get_model(name, weights=None)
    # With its initial statistics a deep network's activations vanish or explode. These keep them
    # at a trained one's size, and the offsets keep most units alive, as training does.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.uniform_(module.bias, 0.2, 0.8)
    with torch.no_grad():
        model(*inputs(name, 8))
    return torch.nn.Sequential(fuse(model.eval())).eval()  # The exporter takes no bare fx module.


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
    with warnings.catch_warnings(), torch.no_grad():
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
