-- Each holder has a share: a field in the hash, and marker keys whose TTL is its own lease.
-- Java keeps a marker for each re-entry and none for a writer; we keep exactly one.
local function marker_of(field, number)
  return tag .. ':' .. field .. ':rwlock_timeout:' .. number
end

local function is_writer(field)
  return string.sub(field, -6) == ':write'
end

-- include shared/owner_id.lua
-- With `in_doubt`, any count is taken for a share.
local function is_share(field, count, in_doubt)
  return string.find(count, '^%d%d?%d?%d?%d?$') and (in_doubt or is_owner_id(field)
    or is_writer(field) or redis.call('EXISTS', marker_of(field, 1)) == 1)
end

local function prolong(key, ms)
  redis.call('PEXPIRE', key, math.max(tonumber(ms), redis.call('PTTL', key)))
end

local function marker_left(field, number)
  local marker = marker_of(field, number)
  local left = redis.call('PTTL', marker)
  -- While the slot migrates it may be on the other node. Asking about two keys then fails.
  if left < 0 then redis.call('EXISTS', name, marker) end
  return left
end

-- With `spare_java`, a Java reader lasts as long as the hash, as it does for a Java writer.
local function share_left(field, count, spare_java)
  if string.sub(field, 1, 3) == 'py:' then return marker_left(field, 1) end
  if spare_java or is_writer(field) then return redis.call('PTTL', name) end
  local longest = -1
  for number = 1, tonumber(count) do
    longest = math.max(longest, marker_left(field, number))
  end
  return longest
end

-- Drops expired shares. Returns what `name` now is, the ms that it stays so, and a holder.
-- Among many readers it stops at the first live one, so the cost does not grow with their number.
local function sweep(spare_java)
  local few = redis.call('HLEN', name) <= 9
  local longest, holder, writer, data, cursor = -1, nil, nil, false, '0'
  repeat
    local page = redis.call('HSCAN', name, cursor)
    cursor = page[1]
    for i = 1, #page[2], 2 do
      local field, count = page[2][i], page[2][i + 1]
      if is_share(field, count, spare_java) then
        local left = share_left(field, count, spare_java)
        if left < 0 then
          redis.call('HDEL', name, field)
        elseif not few and redis.call('HGET', name, 'mode') == 'read' then
          return 'read', left, field
        else
          longest, holder = math.max(longest, left), field
          if is_writer(field) then writer = field end
        end
      elseif field ~= 'mode' then
        data = true
      end
    end
  until cursor == '0'
  if not holder then
    redis.call('HDEL', name, 'mode')
    if data then redis.call('PERSIST', name) end
    return data and 'data' or 'free', 0
  end
  -- Set only if it differs, or many attempts would keep a dead Java holder alive by rounding.
  if math.abs(longest - redis.call('PTTL', name)) > 1 then
    redis.call('PEXPIRE', name, longest + 1)
  end
  if not writer then redis.call('HSET', name, 'mode', 'read') end
  return writer and 'write' or 'read', longest, writer or holder
end
