"""One module for each family of files. Each gives a `Recording`."""
