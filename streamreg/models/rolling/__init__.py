"""The fit after every row of a table: `rolling` for a frame, `RollingFits` for one in pieces."""

from streamreg.models.rolling.fits import OutOfOrder, RollingFits
from streamreg.models.rolling.frame import rolling

__all__ = ["OutOfOrder", "RollingFits", "rolling"]
