local name, counter, turns = KEYS[1], KEYS[2], KEYS[3]
-- include plain/take.lua
