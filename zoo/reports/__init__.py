"""Plots and the HTML report. Nothing here imports TensorFlow."""
