#!/usr/bin/env python3
"""Exports networks from PyTorch as NAME.onnx, each with an input and ONNX Runtime's result for it.

resnet18 is timm's pretrained resnet18.a1_in1k, from Hugging Face. The others have seeded weights.
The input, NAME.npz, is the example photo.
"""

import argparse
import importlib
import warnings
from pathlib import Path
from typing import Any

np: Any = importlib.import_module("numpy")
torch: Any = importlib.import_module("torch")
vision: Any = importlib.import_module("torchvision")

PHOTO = Path(__file__).resolve().parents[2] / "examples/coffee.png"
NETWORKS = ["resnet18", "resnet50", "mobilenet_v2", "unet"]


class UNet(torch.nn.Module):  # type: ignore[misc]
    """Three levels. One way up is learned, and the other interpolates."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.middle = self.block(3, 16), self.block(16, 32)
        self.coarse = self.block(32, 64)
        self.widen = torch.nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.middle_up, self.fine_up = self.block(64, 32), self.block(48, 16)
        self.head = torch.nn.Conv2d(16, 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> Any:
        layers = []
        for channels in (inputs, outputs):
            convolution = torch.nn.Conv2d(channels, outputs, 3, padding=1)
            layers += [convolution, torch.nn.BatchNorm2d(outputs), torch.nn.ReLU()]
        return torch.nn.Sequential(*layers)

    def forward(self, image: Any) -> Any:
        functional = torch.nn.functional
        fine = self.fine(image)
        middle = self.middle(functional.max_pool2d(fine, 2))
        coarse = self.coarse(functional.max_pool2d(middle, 2))
        middle = self.middle_up(torch.cat([middle, self.widen(coarse)], 1))
        smooth = functional.interpolate(middle, scale_factor=2.0, mode="bilinear")
        return self.head(self.fine_up(torch.cat([fine, smooth], 1)))


def photo() -> Any:
    """As ImageNet's classifiers take it: [1, 3, 224, 224]."""
    steps = vision.transforms
    prepare = steps.Compose(
        [
            steps.Resize(256),
            steps.CenterCrop(224),
            steps.ToTensor(),
            steps.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    return prepare(importlib.import_module("PIL.Image").open(PHOTO).convert("RGB"))[None]


def build(name: str) -> Any:
    torch.manual_seed(1)
    network = UNet() if name == "unet" else getattr(vision.models, name)()
    if name == "resnet18":
        # torchvision's layers have the same names as timm's.
        hub = importlib.import_module("huggingface_hub")
        path = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        network.load_state_dict(importlib.import_module("safetensors.torch").load_file(path))
        return network.eval()
    # Statistics from real activations keep random layers from fading out or blowing up.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.4)
    with torch.no_grad():
        network.train()(photo())
    return network.eval()


def export(name: str, folder: Path, tracing: bool) -> None:
    image, path = photo(), folder / f"{name}.onnx"
    open_sizes = {0: "batch", 2: "height", 3: "width"} if name == "unet" else {}
    torch.onnx.export(
        build(name),
        (image,),
        path,
        input_names=["image"],
        output_names=["result"],
        dynamic_axes={"image": open_sizes} if open_sizes else None,
        dynamo=not tracing,
        verbose=False,
    )
    runtime = importlib.import_module("onnxruntime")
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    np.savez(folder / f"{name}.npz", image=image.numpy())
    np.save(folder / f"{name}.expected.npy", session.run(None, {"image": image.numpy()})[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--tracing", action="store_true", help="use the older, quicker exporter")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name in options.networks:
        export(name, options.folder, options.tracing)


if __name__ == "__main__":
    main()
