"""Files to flows, and results to files."""
