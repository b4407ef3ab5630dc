"""Checks of arguments that builders, tasks and tables share."""

import numbers


def check_count(owner: str, name: str, value: object) -> int:
    """`value` as an int, if it is a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(
            f"{owner}: expected {name} to be a whole number of at least 1, received {value!r}."
        )
    return int(value)
