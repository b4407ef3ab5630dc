"""Machine code: making it with LLVM, keeping it in the user's cache, and loading it.

An entry's name is a hash of what it is, of every source file that went into it, and of the
compiler's version. So checkouts and installs share the cache, and none can get another's code.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from zoo._io.outputs import replacing

_Value = TypeVar("_Value")
_PACKAGE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_COMMON_SOURCES = ("native.py", "records.py")
_COMPILER_SOURCES = ("compiler/*.py",)


class Target(NamedTuple):
    """A CPU, as LLVM names it."""

    cpu: str
    features: str

    @property
    def lanes(self) -> int:
        """Floats in a vector register."""
        if "+avx512f" in self.features:
            return 16
        return 8 if "+avx" in self.features else 4

    @property
    def panel(self) -> int:
        """Columns in a tile: four vectors where there are 32 registers, and two with 16."""
        many_registers = "+avx512f" in self.features or "+neon" in self.features
        return self.lanes * (4 if many_registers else 2)


GENERIC = Target("generic", "")


@functools.cache
def target() -> Target:
    """This CPU, or the one that Numba's settings name."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if cpu == GENERIC.cpu else llvm.get_host_cpu_features().flatten()
    return Target(cpu, os.environ.get("NUMBA_CPU_FEATURES", features))


def cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen, "zoo") if chosen else platformdirs.user_cache_path("zoo") / "kernels"


def forever(value: _Value) -> _Value:
    """TensorFlow may free a tensor while Python shuts down, so what it calls must outlive that."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    return llvm.Target.from_triple(triple).create_target_machine(
        *target, opt=3, reloc="static" if triple.startswith("x86") else "default", jit=True
    )


def machine_code(modules: Sequence[str], exports: Sequence[str], target: Target) -> bytes:
    """Link and optimise modules of LLVM's assembly language into one object file."""
    machine = _machine(target)
    context = llvm.create_context()
    module, *others = (llvm.parse_assembly(text, context) for text in modules)
    for other in others:
        module.link_in(other)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exports:
            symbol.linkage = "internal"
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    for function in module.functions:  # LLVM ends the process if it cannot resolve one
        name = function.name
        outside = function.is_declaration and not name.startswith("llvm.")
        if outside and not llvm.address_of_symbol(name) and not hasattr(ctypes.CDLL(None), name):
            raise RuntimeError(f"the compiled code needs the function {name}")
    return machine.emit_object(module)


def provide(name: str, address: int) -> None:
    """Let machine code that is loaded later call a function by name."""
    llvm.add_symbol(name, address)


def load(
    identity: object, build: Callable[[], bytes], sources: tuple[str, ...] = _COMPILER_SOURCES
) -> Callable[[str], int]:
    """Load an object file, built only if the cache has no sound copy. Gives its functions by name.

    `identity` says in its `repr` what is built, and `sources` match the files that build it.
    """
    makers = (_digest(_COMMON_SOURCES + sources), llvmlite.__version__, llvm.get_process_triple())
    key = hashlib.sha256(repr((identity, makers)).encode()).digest()
    path = cache_folder() / f"{key.hex()}.o"
    code = _read(path, key)
    if code is None:
        code = build()
        with contextlib.suppress(OSError), replacing(path) as draft:  # a cache may be read-only
            draft.write_bytes(hashlib.sha256(key + code).digest() + code)
    engine = forever(llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(GENERIC)))
    engine.add_object_file(llvm.ObjectFileRef.from_data(forever(code)))
    engine.finalize_object()
    return engine.get_function_address


def _read(path: Path, key: bytes) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(key + code).digest() == checksum else None


@functools.cache
def _digest(patterns: tuple[str, ...]) -> str:
    paths = [path for pattern in patterns for path in sorted(_PACKAGE.glob(pattern))]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()
