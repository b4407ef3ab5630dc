"""Change a LiteRT file after the converter has written it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

Table: TypeAlias = Any  # a part of the file; its generated class calls every field optional


@contextlib.contextmanager
def editing(path: Path) -> Iterator[Table]:
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    yield model
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())


def add_opcode(model: Table, operator: int, version: int = 1) -> int:
    """Enter one of the first 127 built-in operators in the file's table. Returns its place."""
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = operator
    code.version = version
    model.operatorCodes = [*(model.operatorCodes or ()), code]
    return len(model.operatorCodes) - 1
