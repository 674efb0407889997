"""Keeps the callers in step with the faults, so that a slow recovery does not use up the turns meant for later ones."""

import asyncio
import sys

from harness.servers import wait_until


class Pace:
    """Callers use it on the event loop, and faults from a thread."""

    def __init__(self) -> None:
        self.answered = 0
        self._loop = asyncio.get_running_loop()
        self._begun = 0
        self._limit = 0
        self._last_position = 0
        self._moved = asyncio.Event()
        # A loss after a conversation's last turn is restored by nobody, so last turns wait for the last fault.
        self._faults_are_over = asyncio.Event()

    async def admit(self, position: int, is_last: bool) -> None:
        if is_last:
            await self._faults_are_over.wait()
        while self._begun >= self._limit or position > self._last_position:
            self._moved.clear()
            await self._moved.wait()
        self._begun += 1

    def hold_at(self, turns: int) -> None:
        """Let no turn begin once so many have."""
        self._limit = turns
        self._loop.call_soon_threadsafe(self._moved.set)

    def release(self, up_to: int = sys.maxsize) -> None:
        """Let each caller go on up to a position in its script."""
        self._last_position = up_to
        self.hold_at(sys.maxsize)

    def finish(self) -> None:
        self.release()
        self._loop.call_soon_threadsafe(self._faults_are_over.set)

    def wait_for(self, answered: int) -> None:
        wait_until(lambda: self.answered >= answered, "turns to be answered")
