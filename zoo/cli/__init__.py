"""The `zoo` command: argument parsing and printing."""
