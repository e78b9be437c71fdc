"""Text tables of x, y, u and v: their layout, their columns, and series of them."""
