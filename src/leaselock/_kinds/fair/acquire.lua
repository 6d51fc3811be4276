local name, queue, deadlines, alive, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local owner, ttl, manner, ticket = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local channel, cluster = ARGV[5], ARGV[6]
-- include shared/grant.lua
if redis.call('EXISTS', name, queue) == 0 then return grant() end

-- include shared/identify.lua
-- include shared/clock.lua
-- include shared/announce.lua
-- include fair/queue.lua
local found, left, holder = identify()
if holder == owner then return grant(left) end
if found ~= 'free' and found ~= 'lock' and found ~= 'set-nx' then return found end

local passed = manner ~= 'try' and heartbeat(ticket)
local head
if found == 'free' then
  head, left = live_head()
  if not head or head == ticket then
    local token = grant()
    if head then drop_head(head) end
    return token
  end
  -- The lock may have expired, or those in front died, with nobody told.
  wake(head)
end
if passed then join(ticket, passed) else leave(ticket) end
return {left, holder or '', 0, head or ''}
