"""A stand-in for Confluent's schema registry, and Avro records for it."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote
from uuid import uuid4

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
        if body.get("schemaType") == "PROTOBUF" and not (
            registry.serializes and "format=serialized" in self.path
        ):
            body = body | {"schema": 'syntax = "proto3";'}
        self.answer(status, body)

    def do_POST(self):
        """Registers a schema under a subject, or looks it up there."""
        subject = self.path.partition("?")[0].split("/")[2]
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(200, self.server.version_of(subject, schema))

    def answer(self, status, body):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text[:5] if self.server.trouble == "cut short" else text)

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """The part of the schema registry's REST API that consumers and serializers use."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests = {}, []
        self.trouble = self.authorization = None
        self.knows_guids = self.serializes = True
        self.subjects = {}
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

    def version_of(self, subject, schema):
        versions, key = self.subjects.setdefault(subject, {}), schema["schema"]
        if key not in versions:
            if schema.get("schemaType") == "PROTOBUF":
                schema = schema | {"schema": _from_text(key)}
            number, guid, version = len(self.answers) + 1, str(uuid4()), len(versions) + 1
            versions[key] = schema | {"id": number, "guid": guid, "version": version}
            versions[key]["subject"] = unquote(subject)
            for path in f"ids/{number}", f"guids/{guid}":
                self.answers[f"/schemas/{path}"] = schema
            self.answers[f"/subjects/{subject}/versions/{version}"] = versions[key]
        return versions[key]

    def avro(self, schema, *records):
        frame = self.register(schema)
        return [frame + avro_body(schema, one) for one in records]


def _from_text(descriptor):
    """Confluent's registry keeps a .proto file as text, and describes that without resolving it.

    The file is called "default", and a field of a named type has only that name, as it was written.
    """
    from google.protobuf.descriptor_pb2 import FileDescriptorProto

    file = FileDescriptorProto.FromString(base64.b64decode(descriptor))
    file.name, messages = "default", list(file.message_type)
    for message in messages:
        messages += message.nested_type
        for field in message.field:
            if field.type_name:
                field.ClearField("type")
                field.type_name = field.type_name.removeprefix(f".{file.package}").lstrip(".")
            if field.label == field.LABEL_OPTIONAL and file.syntax == "proto3":
                field.ClearField("label")
    return base64.b64encode(file.SerializeToString()).decode()


def avro_body(schema, value):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return body.getvalue()
