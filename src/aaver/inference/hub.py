"""Downloads from Hugging Face: pinned, checked, and taken up again after a stop."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from aaver.console import progress_bar, stderr
from aaver.errors import AaverError, one_line
from aaver.inference.building import Weights

SECONDS_TO_ANSWER = 60


def cache_folder() -> Path:
    return Path(os.environ.get("AAVER_CACHE") or platformdirs.user_cache_dir("aaver"))


class DownloadError(AaverError):
    """The hub cannot be reached, or did not give what was asked for."""


@dataclass(frozen=True)
class Download:
    """The bytes `start` to `stop` of a file at one revision, and their SHA-256."""

    title: str
    repository: str
    revision: str
    file: str
    start: int
    stop: int
    sha256: str

    @property
    def path(self) -> Path:
        return cache_folder() / "downloads" / self.sha256[:16]

    def fetch(self) -> Path:
        if self.path.exists():
            return self.path
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if not self.path.exists():
                self._finish(self.path.with_suffix(".part"))
        return self.path

    def _finish(self, part: Path) -> None:
        part.touch()
        if part.stat().st_size < self.stop - self.start:
            self._go_on(part)
        with part.open("rb") as file:
            is_whole = hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        if not is_whole:
            part.unlink()
            raise DownloadError(f"{self.title} arrived damaged; run the command again")
        part.replace(self.path)

    def _go_on(self, part: Path) -> None:
        import huggingface_hub

        size, done = self.stop - self.start, part.stat().st_size
        if size > 10**6:
            left = f"{(size - done) / 1e6:.0f} MB" + (f" of {size / 1e6:.0f}" if done else "")
            stderr.print(f"Downloading {self.title} ({left}) from {self.repository}, once")
        url = huggingface_hub.hf_hub_url(self.repository, self.file, revision=self.revision)
        wanted = {"Range": f"bytes={self.start + done}-{self.stop - 1}"}
        with part.open("ab") as file, progress_bar() as bar:
            task = bar.add_task("Megabytes", total=size // 10**6)
            try:
                with huggingface_hub.get_session().stream(
                    "GET", url, headers=wanted, follow_redirects=True, timeout=SECONDS_TO_ANSWER
                ) as response:
                    response.raise_for_status()
                    # A proxy may ignore the range, and send the file from its start.
                    at = done if response.status_code == 206 else -self.start
                    for chunk in response.iter_bytes():
                        file.write(chunk[max(done - at, 0) : size - at])
                        if (at := at + len(chunk)) >= size:
                            return
                        bar.update(task, completed=max(at, done) // 10**6)
                cause = "the connection closed early"
            except Exception as error:  # the hub's client and its transport share no base class
                cause = one_line(error) or type(error).__name__
        raise DownloadError(f"cannot download {self.title} from {self.repository}: {cause}")


def read_tensors(header: Download, body: Download, prefix: str) -> Weights:
    """Map the float32 tensors whose names start with `prefix`, from a safetensors file's pieces."""
    content = np.memmap(body.fetch(), np.uint8, "r")
    entries = json.loads(header.fetch().read_bytes())
    shift = header.stop - body.start
    return {
        name.removeprefix(prefix): np.ndarray(
            entry["shape"], "<f4", content, entry["data_offsets"][0] + shift
        )
        for name, entry in entries.items()
        if name.startswith(prefix)
    }
