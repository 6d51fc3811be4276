-- `left` is the TTL of the same grant if it was made before, and its reply lost.
local function grant(left)
  local token = 0
  if counter then
    -- The clock is a floor, so that tokens still rise after Redis has lost its data.
    local time = redis.call('TIME')
    local floor = time[1] .. string.sub('00000' .. time[2], -6)
    token = redis.call('INCR', counter)
    if token < tonumber(floor) then
      redis.call('SET', counter, floor)
      token = tonumber(floor)
    end
  end
  if left then
    redis.call('PEXPIRE', name, math.max(tonumber(ttl), left))
  else
    redis.call('HSET', name, owner, '1')
    redis.call('PEXPIRE', name, ttl)
  end
  return token
end
