local name, turns, queue = KEYS[1], KEYS[2], KEYS[3]
local full = ARGV[1]
-- include shared/identify.lua

local found, left, holder, count = identify()
if found ~= 'free' and found ~= 'lock' and found ~= 'set-nx' then return found end
local waiters = {}
if full == '1' and queue then
  waiters = redis.call('LRANGE', queue, 0, -1)
  for _, waiter in ipairs(redis.call('ZRANGEBYSCORE', turns, 0, '+inf')) do
    table.insert(waiters, waiter)
  end
end
return {found, left, found == 'free' and 0 or 1, holder and {holder, count} or {}, waiters, 0}
