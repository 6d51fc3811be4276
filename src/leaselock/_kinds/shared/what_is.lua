local name = KEYS[1]
-- include shared/identify.lua
return (identify())
