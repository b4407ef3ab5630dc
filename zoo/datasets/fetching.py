"""Find a data file in `ZOO_DATA`, or download it once."""

import os
from pathlib import Path

import pooch

from .manifest import MANIFEST


def fetch(dataset: str, file: str) -> Path:
    """The path of a file in the manifest, checked against its sha256."""
    source = MANIFEST[dataset]
    url, digest = f"{source.url}/{file}", source.files[file]
    if folder := os.environ.get("ZOO_DATA"):
        path = Path(folder, dataset, file)
        if not path.is_file() or pooch.file_hash(str(path)) != digest:
            raise ValueError(
                f"ZOO_DATA is set, but {path} is missing or is not the expected file. Save {url} "
                "there, or unset ZOO_DATA to download it."
            )
        return path
    try:
        return Path(pooch.retrieve(url, digest, file, pooch.os_cache("zoo") / dataset))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Could not download {url} ({type(error).__name__}). Save it as DIR/{dataset}/{file} "
            "and set ZOO_DATA=DIR."
        ) from None
