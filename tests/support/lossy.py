"""An HTTP proxy before one node, which spoils the requests that it is told to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LossyProxy(ThreadingHTTPServer):
    """Each write takes the next of `faults`: "lose_reply", an HTTP status, or None to pass."""

    def __init__(self, node, *faults):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.node, self.faults, self.writes = node, list(faults), 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, fault = self.server, None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command != "GET":
            proxy.writes += 1
            fault = proxy.faults.pop(0) if proxy.faults else None
        if isinstance(fault, int):
            self.send_error(fault)
            return
        headers = {k: v for k, v in self.headers.items() if k != "Host"}
        answer = proxy.node.request(self.command, self.path, body, headers)
        if fault != "lose_reply":
            self.send_response(answer.status)
            self.send_header("Content-Length", str(len(answer.body)))
            self.end_headers()
            self.wfile.write(answer.body)

    do_GET = do_POST = do_PUT = do_DELETE = forward

    def log_message(self, *_):
        pass
