"""Exits with 0 if the streamreg that STREAMREG_HTTP names is healthy, else prints why not."""

import os
import sys
from http.client import HTTPConnection, HTTPException

from streamreg.engine.config.values import address

where = address(os.environ["STREAMREG_HTTP"])
if not where:
    sys.exit("STREAMREG_HTTP is off, so there is nothing to ask; use --no-healthcheck")
host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(where.host, where.host)
# /healthz answers without the token, but gives its reason only with it.
token = os.environ.get("STREAMREG_HTTP_TOKEN", "").strip()
try:
    connection = HTTPConnection(host, where.port, timeout=8)
    connection.request("GET", "/healthz", headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    print(response.read().decode())
except (OSError, HTTPException) as error:
    sys.exit(f"no answer from {where}: {error}")
sys.exit(response.status != 200)
