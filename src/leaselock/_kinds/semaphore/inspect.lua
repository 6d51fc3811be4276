local name, leases, turns = KEYS[1], KEYS[2], KEYS[3]
local full = ARGV[1]
-- include shared/identify.lua
-- include shared/clock.lua

local found = identify()
if found ~= 'free' and found ~= 'semaphore' then return found end
local now = now_ms()
local stored = redis.call('GET', name)
local capacity = stored and stored + redis.call('ZCARD', leases) or 0
local last = tonumber(redis.call('ZRANGE', leases, -1, -1, 'WITHSCORES')[2] or 0)
local holders, waiters = {}, {}
if full == '1' then
  for _, holder in ipairs(redis.call('ZRANGEBYSCORE', leases, now + 1, '+inf')) do
    table.insert(holders, holder)
    table.insert(holders, 1)
  end
  waiters = redis.call('ZRANGEBYSCORE', turns, 0, '+inf')
end
local holds = redis.call('ZCOUNT', leases, now + 1, '+inf')
return {found, last - now, holds, holders, waiters, capacity}
