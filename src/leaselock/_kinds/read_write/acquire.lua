-- `writers` has a deadline for each writer on the turn list, so a dead one stops blocking readers.
local name, turns, writers = KEYS[1], KEYS[2], KEYS[3]
local owner, ttl, manner, waiter, patience = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local tag, side, own_writer, cluster = ARGV[6], ARGV[7], ARGV[8], ARGV[9]
-- include read_write/shares.lua

local function grant(mode, left)
  redis.call('SET', marker_of(owner, 1), '1', 'PX', ttl)
  redis.call('HSET', name, 'mode', mode, owner, '1')
  redis.call('PEXPIRE', name, left > tonumber(ttl) and left or ttl)
  return 0
end
if redis.call('EXISTS', name, turns) == 0 then return grant(side, 0) end

-- include shared/identify.lua
-- include shared/clock.lua
-- include shared/announce.lua
-- include shared/turns.lua
-- include shared/invite.lua
local function writer_ahead()
  local place = tonumber(redis.call('ZSCORE', turns, waiter) or math.huge)
  for _, writer in ipairs(redis.call('ZRANGEBYSCORE', writers, now_ms(), '+inf')) do
    if tonumber(redis.call('ZSCORE', turns, writer) or math.huge) < place then return true end
  end
  return false
end

-- The ms before a reader may join a lock that is free or being read.
local function reader_wait(found)
  if manner == 'pass' or redis.call('EXISTS', turns) == 0 then return 0 end
  if manner == 'try' then return found == 'read' and writer_ahead() and 1 or 0 end
  local marker, left = front()
  if marker == 'opening' and left > 0 then
    if found == 'free' or left <= WIDE_OPENING or not redis.call('ZSCORE', turns, waiter)
        or outsiders(announce('redisson_rwlock:' .. tag, '-1'), '') then
      return left
    end
    unmark() -- the writer that readers were leaving for has given up
  end
  if not writer_ahead() then return 0 end
  return found == 'free' and wait_for_turn(waiter, 1) or TURNS_TTL
end

local found, hash_left = identify()
local left, holder = hash_left, nil
if found == 'read' or found == 'write' then
  if redis.call('HEXISTS', name, owner) == 1 then
    redis.call('SET', marker_of(owner, 1), '1', 'NX', 'PX', ttl)
    prolong(marker_of(owner, 1), ttl)
    prolong(name, ttl)
    return 0
  end
  if own_writer ~= '' and redis.call('HEXISTS', name, own_writer) == 1 then
    return grant('write', hash_left)
  end
  if found == 'write' or side == 'write' then
    found, left, holder = sweep(true)
    hash_left = redis.call('PTTL', name)
  end
end

if found == 'free' or (found == 'read' and side == 'read') then
  if side == 'read' then
    left = reader_wait(found)
  else
    left = manner == 'wait' and wait_for_turn(waiter, 1) or 0
  end
  if left == 0 then
    grant(side, hash_left)
    if manner == 'wait' then
      sign_off(waiter)
      if side == 'write' then redis.call('ZREM', writers, waiter) end
    end
    return 0
  end
elseif found == 'data' then
  return 'hash that is not a lock'
elseif found ~= 'read' and found ~= 'write' and found ~= 'set-nx' then
  return found
elseif manner ~= 'try' then
  unmark()
end

if manner == 'try' then return {left, holder or '', 0, 0} end
if side == 'write' then
  local now = now_ms()
  redis.call('ZREMRANGEBYSCORE', writers, 0, now)
  redis.call('ZADD', writers, now + TURNS_TTL, waiter)
  redis.call('PEXPIRE', writers, TURNS_TTL)
end
return {left, holder or '', sign(waiter, patience), 0}
