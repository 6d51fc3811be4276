"""Race 1,000 buyers for 500 items, three times. Run: ./dev demo"""

import asyncio
import resource
import time
from collections import Counter

import aiohttp

from tests.support.servers import Server
from tests.support.web import serve_uvicorn

BUYERS, ITEMS, WORKERS, LOCK_TTL = 1000, 500, 4, 1
SOLD, SOLD_OUT = 201, 410
SHOPS = {"no lock": "/no-lock", "SET NX lock": "/set-nx", "leaselock": ""}


async def race(url):
    """Send every buyer at once, and count the statuses that they get."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:

        async def buy():
            async with http.post(url) as response:
                return response.status

        return Counter(await asyncio.gather(*(buy() for _ in range(BUYERS))))


def allow_a_socket_for_each_buyer():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * BUYERS), hard))


def main():
    allow_a_socket_for_each_buyer()
    print(f"{BUYERS:,} buyers race for {ITEMS} items in a FastAPI shop on {WORKERS} workers.")
    print(f"Both locks have a TTL of {LOCK_TTL} s, and one payment in 200 takes longer.\n")
    with Server() as redis:
        env = {"REDIS_URL": redis.url, "LOCK_TTL": str(LOCK_TTL)}
        with serve_uvicorn("docs.examples.flawed_shop:app", workers=WORKERS, env=env) as shop:
            print(f"{'':12}{'sold':>6}{'oversold':>10}{'seconds':>9}")
            for item, (label, prefix) in enumerate(SHOPS.items()):
                redis.admin.set(f"stock:{item}", ITEMS)
                started = time.monotonic()
                statuses = asyncio.run(race(f"{shop.url}{prefix}/items/{item}/orders"))
                seconds = time.monotonic() - started
                sold = statuses[SOLD]
                failed = BUYERS - sold - statuses[SOLD_OUT]
                note = f"  ({failed} requests failed)" if failed else ""
                print(f"{label:12}{sold:6}{max(0, sold - ITEMS):10}{seconds:9.1f}{note}")


if __name__ == "__main__":
    main()
