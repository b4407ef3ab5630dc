"""The small tables that come with the package, for trying things without a download."""

from pathlib import Path

from zoo._io.shipped import shipped_folder


def sample(name: str) -> Path:
    """The path of a table that comes with zoo, such as "air_passengers".

    A command reads the same table when given `sample:air_passengers` in place of a file.
    """
    tables = {path.stem: path for path in sorted(shipped_folder("data").glob("*.csv"))}
    if name not in tables:
        raise ValueError(f"There is no sample named {name!r}. Choose from: {', '.join(tables)}.")
    return tables[name]
