local name, turns, counter = KEYS[1], KEYS[2], nil
-- include plain/take.lua
