"""Starting the worker process, and calling it."""

from __future__ import annotations

import atexit
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import IO, Any

from rfcore.errors import RfcoreError, SetupError
from rfcore.pipeline.messages import receive, send

# ParaView sets these for its own Python, and they would break another.
_PARAVIEW_ONLY = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# Frames cross a pipe of Linux's largest usual size faster than one of the default size.
PIPE_BYTES = 2**20


class WorkerStoppedError(SetupError):
    """The worker process ended. The next call starts a new one."""


class Worker:
    """A lasting process in rfcore's own Python, which starts at the first call."""

    def __init__(self, python: str | None) -> None:
        self.python = python
        self.process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes]
        # The token of the frame that the worker still holds, by the version of its image.
        self.latest_frame: dict[object, str] = {}
        atexit.register(self.stop)

    def _start(self) -> subprocess.Popen[bytes]:
        if not self.python or not os.path.isfile(self.python):
            raise SetupError(
                f"rfcore's Python was not found ({self.python or 'none is recorded'}). Start "
                "ParaView with `rfcore paraview`, or load the file from `rfcore install-plugin`."
            )
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            [self.python, "-P", "-m", "rfcore.pipeline.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={name: value for name, value in os.environ.items() if name not in _PARAVIEW_ONLY},
        )
        if sys.platform == "linux":
            import fcntl

            # Popen's own option would fail where the system allows less.
            for pipe in filter(None, (process.stdin, process.stdout)):
                with contextlib.suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        return process

    def stop(self) -> str:
        """End the process, if there is one. Returns its exit status and last words."""
        process, self.process = self.process, None
        if process is None:
            return ""
        process.kill()
        with contextlib.suppress(OSError), process, self._log:
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"exit status {process.wait()}", *last_line])

    def call(
        self, operation: str, load: Callable[[int], Any] | None = None, **arguments: Any
    ) -> Any:
        """Run a method of the worker's `Service`, giving it each step that it asks for."""
        process = self.process = self.process or self._start()
        assert process.stdin is not None
        try:
            # A write to a dead process would raise SIGPIPE, which ParaView need not ignore.
            if process.poll() is not None:
                raise EOFError
            send(process.stdin, {"operation": operation, **arguments})
            while "need" in (reply := receive(process.stdout)):
                assert load is not None
                send(process.stdin, {"step": load(reply["need"])})
        except (EOFError, OSError):
            raise WorkerStoppedError(f"rfcore's worker process stopped ({self.stop()}).") from None
        except BaseException:
            # The two sides would be out of step from here on.
            self.stop()
            raise
        if "error" in reply:
            raise RfcoreError(reply["error"])
        return reply["result"]


# All filters share one worker. The plugin sets its Python, since ParaView's own cannot run it.
WORKER = Worker(sys.executable)
