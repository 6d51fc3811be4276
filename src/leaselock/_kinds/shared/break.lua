-- The arguments from `first_chosen` on, if any, are the only holds that may be broken.
local chosen = {}
for i = first_chosen, #ARGV do chosen[ARGV[i]] = true end

local function is_chosen(owner)
  return #ARGV < first_chosen or chosen[owner]
end

local function tell_holder(owner)
  local client = string.match(owner, '^py:(%d+):')
  if client then redis.pcall('PUBLISH', 'leaselock_client:' .. client, owner) end
end
