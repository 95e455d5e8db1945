"""The peer of the `serving` benchmark: an aiohttp handler that returns constant JSON."""

import socket

from aiohttp import web


async def handle(request: web.Request) -> web.Response:
    return web.json_response({"pdf": [0.0123], "logpdf": [-4.398]})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/", handle)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None)
