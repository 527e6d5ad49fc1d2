"""The lock that makes each public call atomic, at a few nanoseconds when no other thread wants it.

Compiled code keeps the GIL unless it runs Python code, so plain fields serve as the lock. Only a
thread that has to wait touches one of the system's.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any, TypeVar

import cython

if not cython.compiled:
    from cython.cimports.cpython.pythread import PyThread_get_thread_ident

    from streamreg.kernels.base.signals import SIGNALS

    # What a call does, as flags. The .pxd has these names for the compiler.
    READ = 0
    CHANGE = 1
    ROW = 2  # It uses the model's one buffer for a row.
    # Owners that are no thread.
    NOBODY = 0
    LOST = 1  # The owner was changing the model, and was left behind by a fork.

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

T = TypeVar("T")

FORK_WAIT_SECONDS = 5.0

_EVERY_LOCK: set[weakref.ref[Lock]] = set()
_HELD_FOR_FORK: dict[int, Lock] = {}


class Waiter:
    """A thread that sleeps at its `gate`. Once it has lost a turn it `insists`, and goes next."""

    def __init__(self, wanted: Lock, thread: int) -> None:
        self.wanted = wanted
        self.thread = thread
        self.insists = False
        self.gate = threading.Lock()
        self.gate.acquire()


class Lock:
    """A re-entrant lock, which is taken together with those of the objects that it is made from.

    It takes all of them or none, so two models that merge into each other cannot deadlock.
    """

    def __init__(self, *objects: Any) -> None:
        found = [getattr(each, "_call_lock", each) for each in objects]
        locks = [lock for lock in found if isinstance(lock, Lock)]
        self.parts: tuple[Lock, ...] = tuple(
            dict.fromkeys([part for lock in locks for part in (lock, *lock.parts)])
        )
        self.composite = len(self.parts) > 0
        self.owner = NOBODY
        self.holds = self.calls = self.waiting = 0
        self.row_in_use, self.changing = 0, False
        self.waiters: list[Waiter] = []
        _EVERY_LOCK.add(weakref.ref(self, _EVERY_LOCK.discard))

    def run(self, function: Callable[..., T], *args: Any) -> T:
        """`function(*args)` under the lock. Ctrl-C could come between a `with` and its body."""
        self.enter(READ)
        try:
            return function(*args)
        finally:
            self.leave(READ)

    def enter(self, use: int) -> int:
        """Begin a call. Code that a call runs, such as a `__float__`, may only read its model."""
        me = PyThread_get_thread_ident()
        # A part's own call finds it held by the whole, which needs no more checks than a free one.
        if self.composite or (self.calls if self.owner == me else self.owner | self.waiting):
            self.claim(me, use)
        else:
            self.take(me)
        self.calls += 1
        self.row_in_use |= use & ROW
        if me == SIGNALS.main_thread:
            SIGNALS.calls += 1
            SIGNALS.changes += use & CHANGE
        return 0

    def claim(self, me: int, use: int) -> int:
        self.acquire(me, -1)
        if self.calls and (use & CHANGE or use & self.row_in_use):
            self.release()
            raise RuntimeError(
                "a model was used by code that one of its own calls had run, such as a value's "
                "__float__ or a signal handler; use it after that call has returned"
            )
        return 0

    def begin_change(self) -> int:
        """From here to the end of the outermost call, no signal handler runs."""
        self.changing = self.calls > 0
        if SIGNALS.calls and SIGNALS.main_thread == PyThread_get_thread_ident():
            SIGNALS.hold()
        return 0

    def leave(self, use: int) -> int:
        in_main_thread = self.owner == SIGNALS.main_thread
        self.calls -= 1
        self.row_in_use &= ~use
        if not self.calls:
            self.changing = False
        if self.composite:
            self.release()
        else:
            self.give_up()
        if in_main_thread and SIGNALS.calls:
            SIGNALS.calls -= 1
            SIGNALS.changes -= use & CHANGE
            if SIGNALS.held and not SIGNALS.calls:
                SIGNALS.resume()
        return 0

    def acquire(self, me: int, timeout: float) -> bool:
        if not (self.can_take(me) or self.wait(me, timeout)):
            return False
        self.take(me)
        for part in self.parts:
            part.take(me)
        return True

    def release(self) -> None:
        self.give_up()
        for part in self.parts:
            part.give_up()

    def take(self, me: int) -> None:
        self.owner = me
        self.holds += 1

    def give_up(self) -> None:
        self.holds -= 1
        if not self.holds:
            self.owner = NOBODY
            if self.waiting:
                self.wake()

    def can_take(self, me: int) -> bool:
        for part in self.parts:
            if not part.is_open_to(me):
                return False
        return self.is_open_to(me)

    def is_open_to(self, me: int) -> bool:
        if self.owner != NOBODY:
            return self.owner == me
        if not self.waiting:
            return True
        for waiter in self.waiters:
            if waiter.thread == me:
                break
            if waiter.insists and not waiter.wanted.is_held_by(me):
                return False
        return True

    def is_held_by(self, thread: int) -> bool:
        for part in self.parts:
            if part.owner == thread:
                return True
        return self.owner == thread

    def wait(self, me: int, timeout: float) -> bool:
        """Sleep until the lock can be taken, or say no after `timeout` seconds if not negative."""
        if self.is_held_by(LOST):
            raise RuntimeError(
                "another thread was changing this model when the process forked, so the copy "
                "here is not whole; fork before starting threads, or load a saved model"
            )
        waiter, locks = Waiter(self, me), (self, *self.parts)
        end = time.monotonic() + timeout
        for part in locks:
            part.waiters.append(waiter)
            part.waiting += 1
        try:
            woken = False
            while not self.can_take(me):
                # Turns that alternate at every call would cost a switch of threads a row.
                waiter.insists = woken
                left = -1 if timeout < 0 else max(0.0, end - time.monotonic())
                woken = waiter.gate.acquire(True, left)
                if not woken:
                    return False
            return True
        finally:
            for part in locks:
                part.waiters.remove(waiter)
                part.waiting -= 1
                part.wake()

    def wake(self) -> None:
        for waiter in self.waiters:
            if waiter.gate.locked():
                waiter.gate.release()

    def held_until_exhausted(self) -> Iterator[None]:
        """An iterator of nothing, which has the lock until it is run out or dropped."""
        holder = self._hold()
        next(holder)
        return holder

    def _hold(self) -> Iterator[None]:
        self.acquire(PyThread_get_thread_ident(), -1)
        try:
            yield None
        finally:
            self.release()

    def _after_fork(self) -> None:
        self.waiters, self.waiting = [], 0
        if self.owner not in (NOBODY, LOST, PyThread_get_thread_ident()):
            self.owner = LOST if self.changing else NOBODY
            self.holds = self.calls = 0
            self.row_in_use = 0


class Locked:
    """The base of compiled classes whose methods take the lock themselves."""

    def __cinit__(self) -> None:
        self._call_lock = Lock()


def locking(method: Callable[..., Any], changes: bool, holds_signals: bool) -> Callable[..., Any]:
    """`method` under its object's lock. Being compiled, the wrapper cannot be interrupted."""
    use = cython.declare(cython.int, CHANGE if changes else READ)

    def call(*args: Any, **options: Any) -> Any:
        if not args:
            return method(**options)
        lock = cython.cast(Lock, args[0]._call_lock, typecheck=True)
        lock.enter(use)
        try:
            if holds_signals:
                lock.begin_change()
            return method(*args, **options) if options else method(*args)
        finally:
            lock.leave(use)

    return call


def _live_locks() -> list[Any]:
    return [lock for lock in [ref() for ref in list(_EVERY_LOCK)] if lock is not None]


def _before_fork() -> None:
    """Let other threads end their calls, so that the child gets whole models."""
    me = PyThread_get_thread_ident()
    every = Lock(*[x for x in _live_locks() if not cython.cast(Lock, x).is_held_by(LOST)])
    if every.acquire(me, FORK_WAIT_SECONDS):
        _HELD_FOR_FORK[me] = every


def _after_fork() -> None:
    every = _HELD_FOR_FORK.pop(PyThread_get_thread_ident(), None)
    if every is not None:
        cython.cast(Lock, every).release()


def _after_fork_in_child() -> None:
    for lock in _live_locks():
        lock._after_fork()
    _after_fork()
    SIGNALS.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
