-- HDEL needs no memory, so this works at maxmemory, and it leaves any other field alone.
if redis.call('HDEL', name, owner) == 0 then return 0 end
-- Asking about a key that is gone is an error while its slot migrates.
local remains = redis.pcall('EXISTS', name, waiting or name)
if remains ~= 0 and redis.pcall('PERSIST', name) == 1 then return 'data' end
