"""A stand-in for Confluent's schema registry, and Avro records for it."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro


def record(name="Row", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


XY = record(x="double", y=["null", "int"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests.append(self.path)
        if registry.trouble == "silence":
            registry.released.wait(5)
        if registry.trouble in ("silence", "hang up"):
            return
        # An answer for the exact subject comes before one in the default context.
        path = self.path if self.path in registry.answers else self.path.partition("?")[0]
        if isinstance(registry.trouble, int):
            status, body = registry.trouble, {"error_code": registry.trouble, "message": "No"}
        elif self.headers["Authorization"] != registry.authorization:
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        elif path in registry.answers:
            status, body = 200, registry.answers[path]
        else:
            status, body = 404, {"error_code": registry.not_found(path), "message": "Not found"}
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text[:5] if registry.trouble == "cut short" else text)

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """The part of the schema registry's REST API that a consumer uses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests = {}, []
        self.trouble = self.authorization = None
        self.knows_guids = True
        self.released = threading.Event()

    def not_found(self, path):
        if path.startswith("/subjects/"):
            subject = path.rpartition("/")[0]
            return 40402 if any(known.startswith(subject) for known in self.answers) else 40401
        return 404 if "/guids/" in path and not self.knows_guids else 40403

    def register(self, schema, **more):
        """Returns the frame that starts a record of this schema."""
        number = len(self.answers) + 1
        self.answers[f"/schemas/ids/{number}"] = {"schema": json.dumps(schema), **more}
        return b"\0" + number.to_bytes(4)

    def avro(self, schema, *records):
        frame = self.register(schema)
        return [frame + avro_body(schema, one) for one in records]


def avro_body(schema, value):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return body.getvalue()
