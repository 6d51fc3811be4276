-- What `name` holds: 'free', 'lock' (with its owner and count), 'read', 'write', 'semaphore',
-- 'set-nx', or words for anything else. The second result is its TTL.
local function identify()
  local left = redis.call('PTTL', name)
  if left == -2 then return 'free', 0 end
  local stored = redis.call('TYPE', name).ok
  if stored == 'string' then
    if left >= 0 then return 'set-nx', left end
    if string.match(redis.call('GETRANGE', name, 0, 20), '^%-?%d+$') then return 'semaphore', 0 end
  elseif stored == 'hash' and left >= 0 then
    if redis.call('HLEN', name) == 1 then
      local record = redis.call('HGETALL', name)
      if string.match(record[2], '^%d+$') then return 'lock', left, record[1], record[2] end
    end
    local mode = redis.call('HGET', name, 'mode')
    if mode == 'read' or mode == 'write' then return mode, left end
  end
  return stored .. (left < 0 and ' with no TTL' or ' that is not a lock'), 0
end
