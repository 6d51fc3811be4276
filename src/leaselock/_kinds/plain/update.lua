local name = KEYS[1]
local owner, count, ttl, shorten = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]

local stored = redis.call('HGET', name, owner)
if not stored then return 0 end
-- First a write that needs no memory: at maxmemory, Redis then allows the rest.
redis.call('PEXPIRE', name, shorten == '1' and ttl or math.max(ttl, redis.call('PTTL', name)))
if stored ~= count then redis.call('HSET', name, owner, count) end
return 1
