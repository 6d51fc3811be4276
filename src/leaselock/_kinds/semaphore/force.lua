local name, leases = KEYS[1], KEYS[2]
local channel, cluster, first_chosen = ARGV[1], ARGV[2], 3
-- include shared/identify.lua
-- include shared/announce.lua
-- include shared/break.lua

local found = identify()
if found ~= 'free' and found ~= 'semaphore' then return found end
local broken, free = 0, 0
for _, holder in ipairs(redis.call('ZRANGE', leases, 0, -1)) do
  if is_chosen(holder) then
    redis.call('ZREM', leases, holder)
    if found == 'semaphore' then free = redis.call('INCR', name) end
    tell_holder(holder)
    broken = broken + 1
  end
end
if free > 0 then announce(channel, free) end
return broken
