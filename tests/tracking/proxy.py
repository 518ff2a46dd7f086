"""A proxy on loopback before a real server, which delays, limits or refuses as a rule says."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def proxy(port):
    """Its `rule` returns None to pass a request on, or else a status, perhaps with a body."""
    state = SimpleNamespace(rule=lambda request: None, passed=[])

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if verdict := state.rule(self):
                status, content = verdict if isinstance(verdict, tuple) else (verdict, b"No.")
            else:
                state.passed.append(self)
                with closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
                    server.request(self.command, self.path, self.body, dict(self.headers))
                    response = server.getresponse()
                    status, content = response.status, response.read()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        state.uri = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        try:
            yield state
        finally:
            listener.shutdown()
