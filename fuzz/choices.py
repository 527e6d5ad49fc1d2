"""The fuzzer's bytes as a series of choices. Once they run out, each choice is the first."""

import numpy as np


def random_seeds(count: int, size: int = 120) -> list[bytes]:
    """First inputs for a target that would take long to get past its first choices."""
    return [np.random.default_rng(seed).bytes(size) for seed in range(count)]


class Choices:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def __bool__(self) -> bool:
        return bool(self._data)

    def take(self, size: int) -> bytes:
        taken, self._data = self._data[:size], self._data[size:]
        return taken

    def rest(self) -> bytes:
        return self.take(len(self._data))

    def below(self, bound: int) -> int:
        return int.from_bytes(self.take(((bound - 1).bit_length() + 7) // 8)) % bound

    def pick(self, *options):
        return options[self.below(len(options))]

    def rarely(self) -> bool:
        return self.below(8) == 7

    def generator(self) -> np.random.Generator:
        """For more numbers than an input could spell out."""
        return np.random.default_rng(self.below(256))
