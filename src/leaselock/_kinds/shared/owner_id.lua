-- Ours, or Redisson's `<uuid>:<thread>`. {['sku:42'] = 2} is somebody's data.
local function is_owner_id(field)
  return string.find(field, '^py:%d+:%d+:') or string.find(field, '^%x+%-%x+%-%x+%-%x+%-%x+:')
end
