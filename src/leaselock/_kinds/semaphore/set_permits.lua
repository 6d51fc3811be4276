local name, leases = KEYS[1], KEYS[2]
local capacity, twin, channel, cluster = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
-- include semaphore/stock.lua
-- include shared/announce.lua

local free, found = open(capacity, twin)
if not free then return found end
free = capacity - redis.call('ZCARD', leases)
redis.call('SET', name, free)
if free > 0 then announce(channel, free) end
return 1
