"""The ``rfcore`` command: how it runs, and how errors reach the user."""

from __future__ import annotations

import importlib
import logging
import signal
import sys
from collections.abc import Sequence

from rfcore.cli.options import parser
from rfcore.cli.paraview import PROGRAMS, launch
from rfcore.errors import RfcoreError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Being told to stop must clean up as an interruption does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("\rrfcore: note: %(message)s"))
    logging.getLogger("rfcore").addHandler(notes)
    try:
        if words and words[0] in PROGRAMS:
            launch(words[0], words[1:])
        options = vars(parser().parse_args(words))
        module, function = options.pop("handler").split(":")
        return getattr(importlib.import_module(f"rfcore.cli.{module}"), function)(**options) or 0
    except (RfcoreError, OSError) as error:
        print(f"rfcore: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("rfcore: interrupted", file=sys.stderr)
        return 130
    finally:
        logging.getLogger("rfcore").removeHandler(notes)
        signal.signal(signal.SIGTERM, before)
