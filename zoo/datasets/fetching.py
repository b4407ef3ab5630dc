"""Find a data file in `ZOO_DATA`, or download it once."""

import os
import zipfile
import zlib
from pathlib import Path

import pooch

from .manifest import MANIFEST, Source


def fetch(dataset: str, file: str) -> Path:
    """The path of a file in the manifest, checked against its sha256."""
    source = MANIFEST[dataset]
    if file not in source.files:
        raise ValueError(f"{dataset} has no file {file}. It has: {', '.join(source.files)}.")
    url = f"{source.url}/{source.origin(file)}"
    name = Path(source.origin(file)).name

    if folder := os.environ.get("ZOO_DATA"):
        for path in (Path(folder, dataset, file), Path(folder, dataset, name)):
            if _is_intact(source, file, path):
                return path
        raise ValueError(
            f"ZOO_DATA is set, but {path} is missing or is not the expected file. Save {url} "
            "there, or unset ZOO_DATA to download it."
        )

    cache = pooch.os_cache("zoo") / dataset
    try:
        path = Path(pooch.retrieve(url, source.files[file] if source.stable else None, name, cache))
        if source.stable or _is_intact(source, file, path):
            return path
        path.unlink()
        cause = "the file there has changed"
    except OSError as error:
        cause = type(error).__name__
    except ValueError:  # pooch's word for a wrong sha256
        cause = "the file there has changed"
    raise ValueError(
        f"Could not download {url} ({cause}). Save it as DIR/{dataset}/{name} and set ZOO_DATA=DIR."
    )


def _is_intact(source: Source, file: str, path: Path) -> bool:
    try:
        return source.digest(path) == source.files[file]
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile):
        return False
