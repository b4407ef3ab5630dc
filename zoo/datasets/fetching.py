"""Find a data file in `ZOO_DATA`, or download it once."""

import os
import zipfile
import zlib
from pathlib import Path

import pooch

from zoo._io.outputs import replacing

from .manifest import MANIFEST


def fetch(dataset: str, file: str) -> Path:
    """The path of a file in the manifest, checked against its sha256."""
    source = MANIFEST[dataset]
    if file not in source.files:
        raise ValueError(f"{dataset} has no file {file}. It has: {', '.join(source.files)}.")
    url, name = f"{source.url}/{source.origin(file)}", Path(source.origin(file)).name

    def intact(path: Path) -> bool:
        try:
            return source.digest(path) == source.files[file]
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile):
            return False

    if folder := os.environ.get("ZOO_DATA"):
        for path in dict.fromkeys([Path(folder, dataset, file), Path(folder, dataset, name)]):
            if intact(path):
                return path
        raise ValueError(
            f"ZOO_DATA is set, but {path} is missing or is not the expected file. Save {url} "
            "there, or unset ZOO_DATA to download it."
        )
    path = pooch.os_cache("zoo") / dataset / name
    if intact(path):
        return path
    try:
        with replacing(path) as draft:
            pooch.HTTPDownloader()(url, str(draft), None)
            if not intact(draft):
                raise OSError
    except OSError as error:
        cause = type(error).__name__ if error.args else "the file there has changed"
        raise ValueError(
            f"Could not download {url} ({cause}). Save it as DIR/{dataset}/{name} and set "
            "ZOO_DATA=DIR."
        ) from None
    return path
