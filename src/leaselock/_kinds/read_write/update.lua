local name, marker = KEYS[1], KEYS[2]
local owner, count, ttl, shorten, tag = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
-- include read_write/shares.lua

local stored = redis.call('HGET', name, owner)
if not stored or redis.call('EXISTS', marker) == 0 then return 0 end
prolong(name, ttl)
if stored ~= count then redis.call('HSET', name, owner, count) end
if shorten == '1' then
  redis.call('PEXPIRE', marker, ttl)
  sweep(false)
else
  prolong(marker, ttl)
end
return 1
