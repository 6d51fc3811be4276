-- Returns how many heard it. A user with no channel rights must still be able to release.
local function announce(to, message)
  local heard = tonumber(redis.pcall('PUBLISH', to, message)) or 0
  if cluster == '1' then
    heard = math.max(heard, tonumber(redis.pcall('SPUBLISH', to, message)) or 0)
  end
  return heard
end
