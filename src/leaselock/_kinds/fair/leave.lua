local name, queue, deadlines, alive = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local ticket, channel, cluster = ARGV[1], ARGV[2], ARGV[3]
-- include shared/clock.lua
-- include shared/announce.lua
-- include fair/queue.lua
leave(ticket)
return 1
