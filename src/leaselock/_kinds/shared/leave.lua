-- A process that has no waiters left signs off. `writers` is for a read-write lock.
local name, turns, writers = KEYS[1], KEYS[2], KEYS[3]
local waiter, channel, cluster = ARGV[1], ARGV[2], ARGV[3]
-- include shared/announce.lua

local was_writer = writers and redis.call('ZREM', writers, waiter) == 1
if not turns or redis.call('ZREM', turns, waiter) == 0 then return 0 end
local was_offered = redis.pcall('ZREM', turns, 'offer') == 1
if was_writer or was_offered then announce(channel, '0') end
return 1
