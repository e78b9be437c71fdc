"""The experiments of Kim & Günther (2019), with the default method beside theirs."""
