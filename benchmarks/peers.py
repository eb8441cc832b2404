"""Loading single files of peer projects, whose packages do not import on current Python."""

import importlib.util
import subprocess
import sys
import warnings
from pathlib import Path

FOLDER = Path(__file__).parent / ".peers"
VERSIONS = {"fastreid": "1.4.0", "torchreid": "0.2.5"}


def load(file):
    """Return a file such as `fastreid/evaluation/rank.py` as a module."""
    package = file.partition("/")[0]
    if not (FOLDER / package).exists():
        install = ["install", "--quiet", "--no-deps", "--target", FOLDER]
        wanted = f"{package}=={VERSIONS[package]}"
        subprocess.run([sys.executable, "-m", "pip", *install, wanted], check=True)
    spec = importlib.util.spec_from_file_location(Path(file).stem, FOLDER / file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings(action="ignore"):
        spec.loader.exec_module(module)
    return module
