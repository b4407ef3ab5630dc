"""Keep TensorFlow's start-up messages away from people who run a recipe or a command."""

import logging
import os

from zoo._io.noise import muted


def import_tensorflow() -> None:
    """Some of its messages come before it reads its own log level, hence the muting."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    with muted():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)
