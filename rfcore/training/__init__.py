"""Synthetic flows, and the trainer of the default method."""
