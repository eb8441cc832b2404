"""Print constraints that hold each library that users install to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = (own for name, own in project["optional-dependencies"].items() if name != "dev")
for requirement in sorted({*project["dependencies"], *(each for own in extras for each in own)}):
    name, version = re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()
    print(f"{name}=={version}")
