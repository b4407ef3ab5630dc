"""What is particular to texts."""
