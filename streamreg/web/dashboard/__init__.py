"""The server's half of the dashboard. The page itself is in ../static."""

from streamreg.web.dashboard.routes import Dashboard

__all__ = ["Dashboard"]
