local name, queue = KEYS[1], KEYS[2]
local channel, cluster, first_chosen = ARGV[1], ARGV[2], 3
-- include shared/identify.lua
-- include shared/announce.lua
-- include shared/break.lua
-- include shared/owner_id.lua

local found, _, holder = identify()
if found == 'free' then return 0 end
if found ~= 'lock' then return found end
if not is_owner_id(holder) then return 'hash that is not a lock' end
if not is_chosen(holder) then return 0 end

local head = queue and redis.call('LINDEX', queue, 0)
redis.call('DEL', name)
tell_holder(holder)
announce(channel, '0')
if head then announce(channel .. ':' .. head, '0') end
return 1
