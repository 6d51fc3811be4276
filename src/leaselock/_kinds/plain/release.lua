local name, waiting = KEYS[1], KEYS[2]
local owner, channel, cluster, manner, listener = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
-- include shared/disown.lua
if manner == 'pass' then return 1 end

-- include shared/announce.lua
if remains == 0 and not manner then
  announce(channel, '0')
  return 1
end

local turns = waiting
-- include shared/clock.lua
-- include shared/turns.lua
-- include shared/invite.lua
invite(channel, '0', manner, listener, true)
return 1
