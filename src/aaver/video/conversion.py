"""Converting a Hugging Face detection model to ONNX, once. The only use of PyTorch for video."""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from aaver.errors import AaverError, one_line
from aaver.files import replacing
from aaver.inference.model_file import INPUT
from aaver.networks.tracing import to_onnx

VEHICLES = {"car", "truck", "lorry", "bus", "van", "suv", "pickup", "taxi", "vehicle"}
# What else is met with on a road. Any other class may be a vehicle misnamed: from above, DETR
# calls cars phones and suitcases.
NOT_VEHICLES = {
    *("person", "pedestrian", "bicycle", "motorcycle", "motorbike", "train", "skateboard"),
    *("backpack", "handbag", "umbrella", "bird", "cat", "dog", "horse", "sheep", "cow"),
    *("traffic light", "stop sign", "fire hydrant", "parking meter", "bench", "potted plant"),
}


class VehicleFinder(nn.Module):
    """RGB pixels (1, H, W, 3) to each guess's corners (Q, 4), as fractions, and its scores (Q, 2):
    of being something that may be a vehicle, and of being named one."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model = model
        labels = [label.lower() for _, label in sorted(model.config.id2label.items())]
        self.classes = torch.tensor(
            [[k not in NOT_VEHICLES, k in VEHICLES] for k in labels]
        ).float()
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        self.mean, self.std = (255 * torch.tensor(value).view(-1, 1, 1) for value in (mean, std))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        found = self.model(pixel_values=(pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        logits, (centres, sizes) = found.logits[0], found.pred_boxes[0].split(2, dim=1)
        # DETR and YOLOS have one more class, for "nothing". Later models score each by itself.
        if logits.shape[1] > len(self.classes):
            scores = logits.softmax(dim=1)[:, :-1] @ self.classes
        else:  # their scores run lower, and the root brings them to DETR's scale
            scores = (logits.sigmoid()[..., None] * self.classes).amax(dim=1).sqrt()
        return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1), scores


def convert(folder: str, name: str, path: Path) -> None:
    """Write the model as ONNX. Only safetensors are read, and no code of the model's own is run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, attn_implementation="eager"
        )
    except Exception as error:  # transformers and the hub client share no base class for failures
        raise AaverError(f"cannot load the detector {name!r}: {one_line(error)[:300]}") from error
    finder = VehicleFinder(model, processor).eval()
    if not finder.classes[:, 1].any():
        raise AaverError(
            f"the detector {name!r} has none of the classes {', '.join(sorted(VEHICLES))}"
        )
    height, width = processor.size.get("height"), processor.size.get("width")
    example = torch.zeros(1, height or 288, width or 512, 3, dtype=torch.uint8)
    free = {} if height and width else dict.fromkeys((1, 2), torch.export.Dim.AUTO)
    try:
        graph = to_onnx(finder, example, [INPUT, "corners", "scores"], free)
    except torch.onnx.OnnxExporterError as error:
        raise AaverError(f"the detector {name!r} cannot be converted to ONNX") from error
    with replacing(path) as partial:
        partial.write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    try:
        convert(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except AaverError as error:
        sys.exit(str(error))
