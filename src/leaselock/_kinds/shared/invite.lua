-- Whether some of the `heard` listeners are not on the turn list. `listener` is the caller's id if
-- it listens too.
local function outsiders(heard, listener)
  if heard == 0 then return false end
  local known = redis.call('ZCOUNT', turns, 0, '+inf')
  if (listener or '') ~= '' and not redis.call('ZSCORE', turns, listener) then known = known + 1 end
  return heard > known
end

local function whisper(waiter, message)
  local own_channel = 'leaselock_client:' .. string.match(waiter, '%d+')
  return (tonumber(redis.pcall('PUBLISH', own_channel, message)) or 0) > 0
end

-- Where every listener is on the list, only the first two need wake. Returns whether they heard.
local function hand_over(channel, first, listener)
  local listeners = cluster ~= '1' and redis.pcall('PUBSUB', 'NUMSUB', channel)[2]
  if not listeners or outsiders(listeners, listener) then return false end
  local second = redis.call('ZRANGE', turns, 2, 2)[1]
  return whisper(first, 'turn ' .. channel) and (not second or whisper(second, 'next ' .. channel))
end

-- Wakes the waiters of a lock that has just come free. If `one_at_a_time`, only the first on the
-- list can have it, so the others are told that they can sleep on.
local function invite(channel, message, manner, listener, one_at_a_time)
  local marker, left, first, patience
  if turns then marker, left, first, patience = front() end
  if marker == 'opening' and left > 0 then
    mark('opening', math.min(left, WIDE_OPENING))
  elseif first then
    mark('offer', patience)
    if one_at_a_time then
      if hand_over(channel, first, listener) then return end
      announce(channel, string.match(first, '%d+'))
    end
  end
  local heard = announce(channel, message)
  if not turns or (manner ~= 'opening' and manner ~= 'wide') then return end
  if outsiders(heard, listener) then
    mark('opening', manner == 'wide' and WIDE_OPENING or OPENING)
  elseif manner == 'wide' and cluster == '1' then
    mark('opening', OPENING) -- listeners on other nodes can't be counted
  end
end
