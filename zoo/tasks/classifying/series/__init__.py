"""What is particular to series of numbers."""
