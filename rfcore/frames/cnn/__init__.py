"""The default method: motion compensation, a network, and least squares."""
