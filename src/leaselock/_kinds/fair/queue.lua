-- Redisson's queue of tickets, and their deadlines.
--
-- Java scores a waiter as the tail's score plus its own wait, and takes that wait off every score
-- when it wins. To keep our grants O(1), an unbroken run of our tickets counts as one such waiter:
-- the first adds the allowance, and the last takes it off. We judge our own tickets by `alive`,
-- which has one deadline for each client, and keep their scores high only for Java's sake.
local ALLOWANCE, LIFE = 300000, 3000
local now = now_ms()

local function client_of(ticket)
  return string.match(ticket, '^py:(%d+):')
end

local function score_of(ticket)
  return tonumber(redis.call('ZSCORE', deadlines, ticket) or 0)
end

-- High enough to survive one Java grant.
local function set_score(ticket, score)
  redis.call('ZADD', deadlines, math.max(score, now + 2 * ALLOWANCE), ticket)
end

-- Returns the new head.
local function drop_head(ticket)
  redis.call('LPOP', queue)
  redis.call('ZREM', deadlines, ticket)
  local head = redis.call('LINDEX', queue, 0)
  if not head then
    redis.call('DEL', alive)
  elseif client_of(head) then
    set_score(head, score_of(head))
  elseif client_of(ticket) then
    for _, other in ipairs(redis.call('ZRANGE', deadlines, 0, -1)) do
      redis.call('ZINCRBY', deadlines, -ALLOWANCE, other)
    end
  end
  return head
end

-- For a free lock: drops dead waiters from the head. Returns the head and its ms left to come.
local function live_head()
  local head = redis.call('LINDEX', queue, 0)
  while head do
    local client = client_of(head)
    local ends = client and tonumber(redis.call('ZSCORE', alive, client) or 0) or score_of(head)
    if ends > now then
      if ends > now + ALLOWANCE then redis.call('ZADD', deadlines, now + ALLOWANCE, head) end
      return head, ends - now
    end
    if client then redis.call('ZREM', alive, client) end
    head = drop_head(head)
  end
end

local function wake(head)
  announce(head and channel .. ':' .. head or channel, '0')
end

-- Shows that the ticket's client lives. Returns the ms since it last did.
local function heartbeat(ticket)
  local client = client_of(ticket)
  local before = tonumber(redis.call('ZSCORE', alive, client) or now + LIFE)
  redis.call('ZADD', alive, now + LIFE, client)
  redis.call('PEXPIRE', alive, LIFE)
  return now + LIFE - before
end

-- A ticket that is there already has its score moved on by the time that has passed.
local function join(ticket, passed)
  local score = score_of(ticket)
  if score ~= 0 then return set_score(ticket, score + passed) end
  local tail = redis.call('LINDEX', queue, -1)
  set_score(ticket, tail and score_of(tail) + (client_of(tail) and 0 or ALLOWANCE) or 0)
  redis.call('RPUSH', queue, ticket)
end

local function leave(ticket)
  if redis.call('LINDEX', queue, 0) == ticket then
    if drop_head(ticket) and redis.call('EXISTS', name) == 0 then wake((live_head())) end
  elseif redis.call('ZREM', deadlines, ticket) == 1 then
    redis.call('LREM', queue, 1, ticket)
  end
end
