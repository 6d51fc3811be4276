"""An empty FastAPI and aiohttp endpoint that takes one lock, named by the request."""

import os
from contextlib import asynccontextmanager

from aiohttp import web
from fastapi import FastAPI, Response

from benchmarks import contenders

lock_named = None


async def _open_locks(app):
    global lock_named
    async with getattr(contenders, os.environ["CONTENDER"])(os.environ["REDIS_URL"]) as lock_named:
        yield


fastapi = FastAPI(lifespan=asynccontextmanager(_open_locks))


@fastapi.get("/{name}")
async def fastapi_endpoint(name: str):
    async with lock_named(name):
        return Response(b"done")


async def aiohttp_endpoint(request):
    async with lock_named(request.match_info["name"]):
        return web.Response(body=b"done")


aiohttp = web.Application()
aiohttp.cleanup_ctx.append(_open_locks)
aiohttp.router.add_get("/{name}", aiohttp_endpoint)
