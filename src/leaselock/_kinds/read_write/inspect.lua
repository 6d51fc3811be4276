local name, turns = KEYS[1], KEYS[2]
local full, tag, side = ARGV[1], ARGV[2], ARGV[3]
-- include shared/identify.lua
-- include read_write/shares.lua

local found, left = identify()
if found == 'set-nx' then return {found, left, 1, {}, {}, 0} end
if found ~= 'free' and found ~= 'read' and found ~= 'write' then return found end
local longest, holds, holders = 0, 0, {}
local record = redis.call('HGETALL', name)
for i = 1, #record, 2 do
  local field, count = record[i], record[i + 1]
  local share = is_share(field, count) and share_left(field, count, false) or -1
  if share >= 0 then
    table.insert(holders, field)
    table.insert(holders, count)
    if is_writer(field) == (side == 'write') then
      longest, holds = math.max(longest, share), holds + 1
    end
  end
end
if full ~= '1' then return {found, longest, holds, {}, {}, 0} end
local waiters = redis.call('ZRANGEBYSCORE', turns, 0, '+inf')
return {#holders > 0 and found or 'free', left, #holders / 2, holders, waiters, 0}
