local owner, ttl, manner, waiter, patience = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
-- include shared/grant.lua
if redis.call('EXISTS', name, manner == 'wait' and turns or name) == 0 then return grant() end

-- include shared/identify.lua
-- include shared/clock.lua
-- include shared/turns.lua
local found, left, holder = identify()
if holder == owner then return grant(left) end
if found == 'free' then
  left = wait_for_turn(waiter, 1)
  if left == 0 then
    local token = grant()
    sign_off(waiter)
    return token
  end
elseif found ~= 'lock' and found ~= 'set-nx' then
  return found
elseif manner ~= 'try' then
  unmark()
end
return {left, holder or '', manner ~= 'try' and sign(waiter, patience) or 0, 0}
