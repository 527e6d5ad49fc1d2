"""Keeps signal handlers, such as Ctrl-C's, from running while a model is half changed.

Python runs a handler in the main thread, between any two steps of Python code, and never in
compiled code. So a compiled row needs nothing from here. Before Python code takes part in a change,
each handler is swapped for one that only notes its signal, until the outermost call returns.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import threading
from typing import Any

import cython

if not cython.compiled:
    from cython.cimports.cpython.pythread import PyThread_get_thread_ident
    from cython.cimports.libc.signal import restore_action, save_action

# Those that programs stop or time themselves by. Asking for all 64 would double a row's cost.
NAMES = ("INT", "TERM", "HUP", "QUIT", "BREAK", "ALRM", "VTALRM", "PROF", "XCPU", "USR1", "USR2")
NUMBERS = tuple([getattr(_signal, "SIG" + n) for n in NAMES if hasattr(_signal, "SIG" + n)])
ATTEMPTS = 100

# `signal` wraps these in Python code, where a handler could run.
get_handler, set_handler = _signal.getsignal, _signal.signal


class Signals:
    """The main thread is within `calls` atomic calls, of which `changes` may change their model."""

    def __init__(self) -> None:
        self.main_thread = threading.main_thread().ident
        self.calls = self.changes = 0
        self.held = False
        self.handlers: dict[int, Any] = {}
        self.arrived: dict[int, Any] = {}
        self.raised: list[BaseException] = []
        self.note = self.arrived.__setitem__

    def hold(self) -> int:
        """Unlike `resume`, this raises nothing, so it may be called in the middle of a change."""
        if self.held:
            return 0
        self.held = True
        for number in NUMBERS:
            if callable(get_handler(number)):
                save_action(number)
                self.handlers[number] = self.replace(number, self.note)
        return 0

    def resume(self) -> int:
        """Put the handlers back, and run those whose signal came meanwhile."""
        # A handler that runs here may itself use a model, which must not begin this again.
        self.calls += 1
        while self.handlers:
            number, handler = self.handlers.popitem()
            if get_handler(number) is self.note:
                self.replace(number, handler)
                restore_action(number)
        self.calls -= 1
        self.held = False
        raised, self.raised = self.raised, []
        while self.arrived:
            number = next(iter(self.arrived))
            frame, handler = self.arrived.pop(number), get_handler(number)
            try:
                if callable(handler):
                    handler(number, frame)
            except BaseException as error:
                raised.append(error)
        if raised:
            raise raised[0]
        return 0

    def replace(self, number: int, handler: Any) -> Any:
        """Python first runs any handler that is due. What that raises is kept for `resume`."""
        before = get_handler(number)
        for _ in range(ATTEMPTS):
            try:
                previous = set_handler(number, handler)
            except BaseException as error:
                self.raised.append(error)
            else:
                return before if previous is handler else previous
        return before

    def after_fork(self) -> None:
        """The thread that forked is the child's main thread."""
        self.arrived.clear()
        if self.main_thread != PyThread_get_thread_ident():
            self.main_thread = PyThread_get_thread_ident()
            self.calls = self.changes = 0
            self.raised.clear()
            self.resume()


SIGNALS = Signals()


def hold_signals() -> None:
    """What a kernel calls before it runs Python code in the middle of a change."""
    if SIGNALS.calls and SIGNALS.main_thread == PyThread_get_thread_ident():
        SIGNALS.hold()


def hold_signals_if_learning() -> None:
    """The same before a solve, which changes nothing itself and may take long."""
    if SIGNALS.changes:
        hold_signals()


def let_signals_in() -> None:
    """Run the handlers that are due, at a point of a long call where its model is whole.

    It does nothing within a further call, whose model may not be.
    """
    due = SIGNALS.held and (SIGNALS.arrived or SIGNALS.raised)
    if due and SIGNALS.calls == 1 and SIGNALS.main_thread == PyThread_get_thread_ident():
        try:
            SIGNALS.resume()
        finally:
            SIGNALS.hold()
