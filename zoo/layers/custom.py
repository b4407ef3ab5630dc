"""The base of layers whose cell is zoo's own."""

from typing import Any

from .recurrent import Recurrent


class CellLayer(Recurrent):
    """A recurrent layer that builds its own cell, from `options` that are its own arguments too."""

    def __init__(self, cell_class: type, options: dict[str, Any], **kwargs: Any) -> None:
        for name, value in options.items():
            if name in ("units", "output_units", "window") and not (
                isinstance(value, int) and value >= 1
            ):
                raise ValueError(
                    f"{type(self).__name__}: expected a whole number {name} >= 1, "
                    f"received {value!r}."
                )
        super().__init__(cell_class(**options, dtype=kwargs.get("dtype"), name="cell"), **kwargs)
        self.units, self._options = options["units"], tuple(options.items())

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["cell"]
        return {**config, **dict(self._options)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "CellLayer":
        return cls(**config)
