# Compiled so that a row which follows new names runs no Python frame.
