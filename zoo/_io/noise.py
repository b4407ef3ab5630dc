"""Hold back what native libraries print."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Hold back what native code writes to the standard streams, and show it only on failure."""
    sys.stdout.flush()
    sys.stderr.flush()
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as held:
        for stream in originals:
            os.dup2(held.fileno(), stream)
        try:
            yield
            held.truncate(0)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
            held.seek(0)
            sys.stderr.write(held.read().decode(errors="replace"))
