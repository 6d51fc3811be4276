local name, turns, own_marker = KEYS[1], KEYS[2], KEYS[3]
local owner, channel, cluster, tag = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local manner, listener, held = ARGV[5], ARGV[6], ARGV[7]
-- include read_write/shares.lua

if redis.call('HDEL', name, owner) == 0 then return 0 end
redis.call('DEL', own_marker)
local found = 'free'
if redis.call('HLEN', name) == 1 then redis.call('HDEL', name, 'mode') else found = sweep(false) end
if found == 'data' then return found end
if manner == 'pass' and found == 'free' then return 1 end

-- include shared/announce.lua
-- In Redisson, 1 wakes every waiter of a client and 0 wakes one.
local message = is_writer(owner) and '1' or '0'
if found == 'free' and not manner and redis.call('EXISTS', turns) == 0 then
  announce(channel, message)
  return 1
end

-- include shared/clock.lua
-- include shared/turns.lua
-- include shared/invite.lua
if found == 'free' then
  invite(channel, message, manner, listener, false)
elseif is_writer(owner) then
  announce(channel, message)
elseif found == 'read' and (manner == 'opening' or manner == 'wide')
    and outsiders(announce(channel, '-1'), listener) then
  -- A waiting Java writer leaves no other trace. Keep new readers out until these have left.
  local marker, left = front()
  if marker ~= 'opening' or left < tonumber(held) then
    mark('opening', math.min(2 * held + 20, 30000))
  end
end
return 1
