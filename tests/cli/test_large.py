import pytest

from tests.support.servers import Server

LOCKS, OTHERS, STEP = 100_000, 1_000_000, 50_000

FILL = """
for i = ARGV[1], ARGV[1] + ARGV[2] - 1 do
  local key = (i % 11 == 0 and 'lock:' or 'data:') .. i
  if i % 11 > 1 then
    redis.call('SET', key, 'x')
  else
    redis.call('HSET', key, i % 11 == 0 and 'py:1:2:web:Task-3:1700000000000000' or 'visits', 1)
    redis.call('EXPIRE', key, 3600)
  end
end
"""


@pytest.mark.timeout(300)
async def test_list_works_through_a_large_server_in_small_steps(cli):
    with Server() as server:
        for first in range(0, LOCKS + OTHERS, STEP):
            server.admin.eval(FILL, 0, first, STEP)
        server.admin.config_resetstat()
        result = await cli("list", "--url", server.url)
        stats = server.admin.info("commandstats")
    assert len(result.out.splitlines()) == LOCKS + 1
    assert "data:" not in result.out
    assert "scanned" in result.err
    # Counts, not times, which a busy machine would stretch: no command does much of the work.
    assert "cmdstat_keys" not in stats
    assert stats["cmdstat_scan"]["calls"] > 2 * (LOCKS + OTHERS) / 1100
    assert stats["cmdstat_evalsha"]["calls"] > LOCKS
