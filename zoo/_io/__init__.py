"""Atomic outputs, exit statuses and start-up noise."""
