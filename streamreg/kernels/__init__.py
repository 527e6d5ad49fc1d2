"""Compiled row loops. Each module is typed Python, with its C types in the .pxd beside it."""
