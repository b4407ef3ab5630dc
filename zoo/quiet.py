"""Keep TensorFlow's start-up messages away from people who run a recipe or a command."""

import contextlib
import logging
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


def import_tensorflow() -> None:
    """Some of its messages come before it reads its own log level, hence the muting."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    with muted():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)
