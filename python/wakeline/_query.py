"""One run of a report."""

import os
import threading
from collections.abc import Iterable, Mapping

from . import _native
from ._errors import ThresholdError
from ._options import Path, Value, encode
from ._table import Result

# How long an interrupted caller waits for the library to stop and remove its unfinished files.
_SECONDS_TO_STOP = 1.0


class Query:
    """Checks the report's name and each option at once, and reads nothing until it is run."""

    def __init__(self, report: str, paths: Iterable[Path], options: Mapping[str, Value]) -> None:
        self._handle = _native.new_query(report)
        for path in paths:
            _native.add_trace(self._handle, os.fsencode(path))
        for name, texts in encode(report, options).items():
            for text in texts:
                _native.set_option(self._handle, name, text)

    def _run_here(self) -> Result:
        table, verdict = _native.run(self._handle)
        result = Result(table, _native.notes(self._handle), _native.warnings(self._handle))
        if verdict is not None:
            error = ThresholdError(verdict)
            error.result = result
            raise error
        return result

    def run(self) -> Result:
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or not _native.has_room_for_thread():
            return self._run_here()

        # Only the main thread runs signal handlers, and only while it is in Python: so it waits.
        outcome: list[Result | Exception] = []
        done = threading.Event()

        def work() -> None:
            try:
                outcome.append(self._run_here())
            except Exception as error:
                outcome.append(error)
            finally:
                done.set()

        try:
            threading.Thread(target=work, name="wakeline", daemon=True).start()
            # A signal that another thread receives does not end a wait.
            while not done.wait(0.1):
                pass
        except BaseException:
            _native.cancel(self._handle)
            done.wait(_SECONDS_TO_STOP)
            raise
        if isinstance(result := outcome.pop(), Exception):
            raise result
        return result
