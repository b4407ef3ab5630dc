"""Streams and exports."""
