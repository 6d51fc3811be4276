-- `turns` is the advisory list of waiting processes; it is nil when out of reach. It only ever
-- delays a grant. A waiter's score is its place * 1024 + the ms it needs to answer an offer.
-- One marker may stand in front, scored with minus its end: an 'offer' to the first waiter, or
-- an 'opening' for listeners that are not on the list, such as Java.
local TURNS_TTL, OPENING, WIDE_OPENING = 3000, 5, 25

-- The marker and its ms left, then the first waiter and its patience.
local function front()
  local head = redis.call('ZRANGE', turns, 0, 1, 'WITHSCORES')
  if head[1] and tonumber(head[2]) < 0 then
    return head[1], -tonumber(head[2]) - now_ms(), head[3], tonumber(head[4] or 0) % 1024
  end
  return nil, 0, head[1], tonumber(head[2] or 0) % 1024
end

local function unmark()
  if turns then redis.call('ZREM', turns, 'offer', 'opening') end
end

local function mark(marker, ms)
  redis.call('ZADD', turns, -(now_ms() + ms), marker)
  redis.call('ZREM', turns, marker == 'offer' and 'opening' or 'offer')
  if redis.call('PTTL', turns) < ms then redis.call('PEXPIRE', turns, ms) end
end

-- Returns 1 if the waiter was not on the list.
local function sign(waiter, patience)
  if not turns then return 0 end
  local new = not redis.call('ZSCORE', turns, waiter)
  if new then
    local last = tonumber(redis.call('ZRANGE', turns, -1, -1, 'WITHSCORES')[2] or 0)
    redis.call('ZADD', turns, (math.floor(math.max(last, 0) / 1024) + 1) * 1024 + patience, waiter)
  end
  redis.call('PEXPIRE', turns, TURNS_TTL)
  return new and 1 or 0
end

local function sign_off(waiter)
  if turns then redis.call('ZREM', turns, waiter, 'offer') end
end

-- The ms before this waiter may have one of `free` places.
local function wait_for_turn(waiter, free)
  if not turns then return 0 end
  local marker, left, first, patience = front()
  if marker == 'opening' then
    if left > 0 then return left end
    unmark()
    marker = nil
  end
  if not first or first == waiter then return 0 end
  local ahead = redis.call('ZRANK', turns, waiter) or redis.call('ZCARD', turns)
  if ahead - (marker and 1 or 0) < free then return 0 end
  if not marker then
    mark('offer', patience)
    return patience
  end
  if left <= 0 then redis.call('ZREM', turns, first) end
  return math.max(left, 0)
end
