"""Scores, and the one rule for when a model beats another. Nothing here imports TensorFlow."""
