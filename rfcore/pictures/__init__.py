"""Pictures that need no graphics driver."""
