"""Settings that shrink the built-in recipes to seconds, with nothing to download."""

from pathlib import Path

# Files that the first formats' code wrote. They must always open, so never write them again.
FORMAT_1 = Path(__file__).parent / "format-1"
SMALL_MODEL = FORMAT_1 / "model.onnx"  # TINY_FAST, trained on drawn vehicles

NETWORK = {"network.size": 64, "network.backbone": "test_resnet", "network.pretrained": False}

TINY_PAPER = {
    **NETWORK,
    "network.coarse_widths": [8, 16, 24, 32, 32],
    "network.hourglass_width": 32,
    "network.mlp": [64],
    "losses.target_sigma": 3.0,
    "augment.erase": 0,
    "precision": "fp32",
    "stages.coarse.epochs": 16,
    "stages.coarse.learning_rate": 6e-3,
    "stages.refine.epochs": 16,
    "stages.global.epochs": 16,
    "stages.global.learning_rate": 4e-3,
    "stages.fusion.epochs": 8,
    "stages.fusion.learning_rate": 4e-3,
}

TINY_FAST = {
    **NETWORK,
    "network.frozen_stride": 0,
    "augment.erase": 0,
    "network.pose_width": 32,
    "network.local_width": 32,
    "network.dimensions": 48,
    "precision": "fp32",
    "stages.joint.epochs": 2,
    "stages.joint.batch": 8,
}


def as_options(settings):
    def toml(value):
        return str(value).lower() if isinstance(value, bool) else value

    return [f"--set={key}={toml(value)}" for key, value in settings.items()]
