local name = KEYS[1]
local channel, cluster, tag, side, first_chosen = ARGV[1], ARGV[2], ARGV[3], ARGV[4], 5
-- include shared/identify.lua
-- include shared/announce.lua
-- include shared/break.lua
-- include read_write/shares.lua

local found = identify()
if found == 'free' then return 0 end
if found ~= 'read' and found ~= 'write' then return found end
local record = redis.call('HGETALL', name)
for i = 1, #record, 2 do
  if record[i] ~= 'mode' and not is_share(record[i], record[i + 1]) then
    return 'hash that is not a lock'
  end
end

-- Breaking a writer breaks its reads too.
local broken = 0
for i = 1, #record, 2 do
  local field = record[i]
  if field ~= 'mode' and (found == side or (side == 'read' and not is_writer(field)))
      and is_chosen(field) then
    redis.call('HDEL', name, field)
    for number = 1, tonumber(record[i + 1]) do redis.call('DEL', marker_of(field, number)) end
    tell_holder(field)
    broken = broken + 1
  end
end
if broken > 0 then
  sweep(true)
  announce(channel, '1')
end
return broken
