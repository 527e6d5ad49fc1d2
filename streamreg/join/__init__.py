"""Joins rows with labels that arrive later, by id."""

from streamreg.join.label_join import DEFAULT_MAX_PENDING, JoinCounts, LabelJoin
from streamreg.join.waiting import Columns

__all__ = ["DEFAULT_MAX_PENDING", "Columns", "JoinCounts", "LabelJoin"]
