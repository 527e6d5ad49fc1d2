"""What every kernel shares: rows, names, vectors, the clock and the lock."""
