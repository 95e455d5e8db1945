"""A service that knows nothing of OpenTelemetry. It prints its port, and ends with its input."""

import asyncio
import sys

from aiohttp import web


async def wait(request):
    await asyncio.sleep(float(request.match_info["seconds"]))
    return web.Response(status=500 if "fail" in request.path else 200)


async def main():
    app = web.Application()
    app.add_routes([web.get("/cart/{seconds}", wait), web.get("/fail/{seconds}", wait)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


asyncio.run(main())
