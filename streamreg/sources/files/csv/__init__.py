"""Delimited text, with the habits of spreadsheets."""
