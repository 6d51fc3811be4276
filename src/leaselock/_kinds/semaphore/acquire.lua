local name, leases, turns = KEYS[1], KEYS[2], KEYS[3]
local owner, ttl, manner, waiter, patience = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local capacity, twin, channel, cluster = ARGV[6], ARGV[7], ARGV[8], ARGV[9]
-- include shared/clock.lua
-- include semaphore/stock.lua

local free, found = open(capacity, twin)
if not free then return found end
local now = now_ms()
local taken = redis.call('ZCARD', leases)
capacity = free + taken

if taken > 0 then
  local expired = redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)
  if expired > 0 then
    free = redis.call('INCRBY', name, expired)
-- include shared/announce.lua
    if free > 0 then announce(channel, free) end
  end
  local ends = redis.call('ZSCORE', leases, owner)
  if ends then
    redis.call('ZADD', leases, math.max(tonumber(ends), now + ttl), owner)
    return capacity
  end
end

local function grant()
  redis.call('ZADD', leases, now + ttl, owner)
  redis.call('DECR', name)
  return capacity
end
if free > 0 and (manner ~= 'wait' or redis.call('EXISTS', turns) == 0) then return grant() end

-- include shared/turns.lua
local left, holder = TURNS_TTL, ''
if free > 0 then
  left = wait_for_turn(waiter, free)
  if left == 0 then
    sign_off(waiter)
    return grant()
  end
else
  local first = redis.call('ZRANGE', leases, 0, 0, 'WITHSCORES')
  if first[1] then left, holder = math.min(first[2] - now, left), first[1] end
  if manner ~= 'try' then unmark() end
end
return {left, holder, manner ~= 'try' and sign(waiter, patience) or 0, capacity}
