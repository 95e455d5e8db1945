"""The dashboard: static files that call the REST routes. They hold no data, so need no token."""

from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"  # so no string can become markup
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def pages() -> Iterator[tuple[str, Handler]]:
    """Each file's path and handler."""
    top = files(__name__)
    folders = {f"/dashboard/{one.name}": one for one in top.iterdir() if one.is_dir()}
    for prefix, folder in {"/dashboard": top, **folders}.items():
        for file in folder.iterdir():
            if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
                path = "/" if file.name == "index.html" else f"{prefix}/{file.name}"
                yield path, partial(_send, file.read_bytes(), media_type)


async def _send(body: bytes, media_type: str, request: web.Request) -> web.Response:
    return web.Response(body=body, content_type=media_type, charset="utf-8", headers=_HEADERS)
