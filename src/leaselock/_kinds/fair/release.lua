local name, waiting, deadlines, alive = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, channel, cluster = ARGV[1], ARGV[2], ARGV[3]
-- include shared/disown.lua
-- include shared/announce.lua
if remains == 0 or not waiting then
  announce(channel, '0')
  return 1
end

local queue = waiting
-- include shared/clock.lua
-- include fair/queue.lua
wake((live_head()))
return 1
