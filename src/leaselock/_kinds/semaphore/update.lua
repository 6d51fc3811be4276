local leases = KEYS[1]
local owner, ttl, shorten = ARGV[1], ARGV[2], ARGV[3]
-- include shared/clock.lua

local now = now_ms()
local ends = tonumber(redis.call('ZSCORE', leases, owner) or 0)
if ends <= now then return 0 end
-- First a write that needs no memory: at maxmemory, Redis then allows the rest.
redis.call('ZREM', leases, '')
redis.call('ZADD', leases, shorten == '1' and now + ttl or math.max(ends, now + ttl), owner)
return 1
