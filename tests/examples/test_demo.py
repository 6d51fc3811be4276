"""The demo and its shop."""

import subprocess
import sys

from tests.support.web import ROOT, serve_uvicorn


def test_only_leaselock_sells_exactly_the_stock():
    command = [sys.executable, "-m", "docs.examples.demo"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    rows = {line[:12].strip(): line[12:].split() for line in output.splitlines()[-3:]}
    assert int(rows["no lock"][1]) > 0, output
    assert int(rows["SET NX lock"][1]) > 0, output
    assert rows["leaselock"][:2] == ["500", "0"], output


async def test_the_shop_sells_out_and_reports_an_outage(server, http):
    server.admin.set("stock:hat", 1)
    with serve_uvicorn("docs.examples.shop:app", env={"REDIS_URL": server.url}) as shop:
        url = f"{shop.url}/items/hat/orders"
        assert [(await http.post(url)).status_code for _ in range(2)] == [201, 410]
        assert sorted(server.admin.keys()) == [b"orders:hat", b"stock:hat"]
        server.kill()
        assert (await http.post(url)).status_code == 503
