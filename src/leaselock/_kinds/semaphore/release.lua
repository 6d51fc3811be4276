local name, leases, turns = KEYS[1], KEYS[2], KEYS[3]
local owner, channel, cluster, manner, listener = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]

if redis.call('ZREM', leases, owner) == 0 then return 0 end
-- If the count was deleted, the next acquire works it out again from the leases.
if redis.call('PTTL', name) ~= -1 then return 1 end
local free = redis.call('INCR', name)
if free < 1 then return 1 end

-- include shared/announce.lua
if free > 1 or (not manner and redis.call('EXISTS', turns) == 0) then
  announce(channel, free)
  return 1
end

-- include shared/clock.lua
-- include shared/turns.lua
-- include shared/invite.lua
invite(channel, free, manner, listener, false)
return 1
