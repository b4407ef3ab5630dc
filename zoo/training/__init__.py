"""Choosing a `tf.distribute` strategy, fitting under it, and resuming."""
