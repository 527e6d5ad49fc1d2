"""An OAuth 2 token endpoint for the client credentials grant, whose tokens are not signed."""

import base64
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


def _segment(claims):
    return base64.urlsafe_b64encode(json.dumps(claims).encode()).rstrip(b"=").decode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, now = self.server, int(time.time())
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        status, body = 401, {"error": "invalid_client"}
        if (self.headers["Authorization"], form["grant_type"]) == server.expected:
            claims = {"sub": "user", "iat": now, "exp": now + server.lifetime}
            claims["scope"] = " ".join(form.get("scope", ()))
            server.tokens.append(f"{_segment({'alg': 'none'})}.{_segment(claims)}.")
            status, body = 200, {"access_token": server.tokens[-1], "token_type": "Bearer"}
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class TokenServer(ThreadingHTTPServer):
    def __init__(self, client_id, secret):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.login = base64.b64encode(f"{client_id}:{secret}".encode()).decode()
        self.expected = f"Basic {self.login}", ["client_credentials"]
        self.lifetime, self.tokens = 600, []
