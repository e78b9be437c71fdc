"""The errors whose message is meant for the user."""


class RfcoreError(Exception):
    """Base of all errors that rfcore raises on purpose."""


class InputError(RfcoreError, ValueError):
    """The data or an option cannot be used."""


class MissingTimesError(InputError):
    """The time between steps is neither in the data nor given."""


class MissingFileError(RfcoreError, FileNotFoundError):
    """A named file does not exist."""


class WeightsError(RfcoreError, ValueError):
    """A weights file is damaged, foreign or too new."""


class RepositoryError(RfcoreError, ValueError):
    """A smoke repository is damaged or too new, or does not suit the smoke or the weights."""


class SetupError(RfcoreError, RuntimeError):
    """Something that rfcore needs on this machine is missing or has stopped."""
