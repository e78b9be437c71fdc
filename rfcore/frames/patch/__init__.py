"""The patch network of Kim & Günther (2019), as a method."""
