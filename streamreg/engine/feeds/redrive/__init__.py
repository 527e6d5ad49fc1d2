"""Reads dead letters again, into the state whose run rejected them."""
