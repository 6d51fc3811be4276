-- `name` counts the free permits, and `leases` has the expiry of each taken one.
-- Makes the semaphore if it is new. Returns the free count, or nil and what else is there.
local function open(capacity, twin)
  local free = tonumber(redis.pcall('GET', name) or nil)
  if free and free % 1 == 0 and redis.call('PTTL', name) == -1 then return free end
-- include shared/identify.lua
  local found = identify()
  if found ~= 'free' then return nil, found end
  -- Redisson gives `x` and `{x}` the same `leases` key.
  if twin ~= '' and tonumber(redis.pcall('GET', twin) or nil) and redis.call('PTTL', twin) == -1 then
    return nil, 'twin'
  end
  free = capacity - redis.call('ZCARD', leases)
  redis.call('SET', name, free)
  return free
end
