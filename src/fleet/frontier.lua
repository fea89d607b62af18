-- A crawl's frontier, with each step atomic. KEYS[1] is the prefix of the crawl's keys, and ARGV[1] names the step.
--
-- A ticket is "key depth host group task", where task is JSON. It waits in `held:GROUP` while a shallower page
-- is open, in `waiting:HOST` while its host is full, or in `delayed` until its time. Then it enters the stream `work`.

local prefix = KEYS[1]
local work, state = prefix .. "work", prefix .. "state"
local settings = redis.call("HMGET", state, "per_host", "delay", "lease", "max_depth", "max_pages", "max_time")
local per_host, delay, lease = tonumber(settings[1]), tonumber(settings[2]), tonumber(settings[3])
local max_depth, max_pages, max_time = tonumber(settings[4]), tonumber(settings[5]), tonumber(settings[6])
if not per_host then return redis.error_reply("GONE the crawl has no state") end
local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function parse(ticket)
  local key, depth, host, group = ticket:match("^(%S+) (%d+) (%S+) (%S+) ")
  return key, tonumber(depth), host, group
end

local function count(name, change)
  return redis.call("HINCRBY", state, name, change)
end

-- Only a page whose links have links of their own can give another page a shorter way in.
local function can_shorten(depth)
  return depth + 2 <= max_depth
end

local function shallowest(group)
  local least = math.huge
  for _, depth in ipairs(redis.call("HKEYS", prefix .. "open:" .. group)) do least = math.min(least, tonumber(depth)) end
  return least
end

local function offer(ticket)
  local key, depth, host, group = parse(ticket)
  if redis.call("SISMEMBER", prefix .. "seen", key) == 1 then return end
  if depth >= 2 and shallowest(group) + 2 <= depth then
    return redis.call("ZADD", prefix .. "held:" .. group, depth, ticket)
  end
  redis.call("SADD", prefix .. "seen", key)
  count("open", 1)
  if can_shorten(depth) then redis.call("HINCRBY", prefix .. "open:" .. group, depth, 1) end
  if tonumber(redis.call("HGET", prefix .. "admitted", host) or 0) < per_host then
    redis.call("HINCRBY", prefix .. "admitted", host, 1)
    redis.call("XADD", work, "*", "ticket", ticket)
  else
    redis.call("RPUSH", prefix .. "waiting:" .. host, ticket)
  end
end

local function close(ticket)
  local _, depth, host, group = parse(ticket)
  count("open", -1)
  local following = redis.call("LPOP", prefix .. "waiting:" .. host)
  if following then
    redis.call("XADD", work, "*", "ticket", following)
  elseif redis.call("HINCRBY", prefix .. "admitted", host, -1) <= 0 then
    redis.call("HDEL", prefix .. "admitted", host)
  end
  if can_shorten(depth) and redis.call("HINCRBY", prefix .. "open:" .. group, depth, -1) <= 0 then
    redis.call("HDEL", prefix .. "open:" .. group, depth)
    local held = redis.call("ZRANGE", prefix .. "held:" .. group, 0, -1)
    redis.call("DEL", prefix .. "held:" .. group)
    for _, link in ipairs(held) do offer(link) end
  end
end

-- Gives the ticket, or nothing if the lease has already ended.
local function acknowledge(id)
  if redis.call("XACK", work, "workers", id) == 0 then return nil end
  local ticket = redis.call("XRANGE", work, id, id)[1][2][2]
  redis.call("XDEL", work, id)
  return ticket
end

local function is_spent()
  local began = tonumber(redis.call("HGET", state, "began") or now)
  return count("started", 0) >= max_pages or now - began >= max_time
end

local function is_finished()
  return redis.call("XPENDING", work, "workers")[1] == 0 and (count("open", 0) == 0 or is_spent())
end

local steps = {}

function steps.open()
  if redis.call("EXISTS", work) == 0 then redis.call("XGROUP", "CREATE", work, "workers", "0", "MKSTREAM") end
  return 1
end

function steps.offer()
  for index = 2, #ARGV do offer(ARGV[index]) end
  return 1
end

-- Gives {id, ticket, times that a worker died with it}, {"wait"} or {"finished"}.
function steps.take(worker)
  redis.call("HSETNX", state, "began", now)
  redis.call("ZADD", prefix .. "workers", now, worker)
  for _, entry in ipairs(redis.call("XAUTOCLAIM", work, "workers", worker, lease, "0", "COUNT", 50)[2]) do
    local ticket = acknowledge(entry[1])
    local key = parse(ticket)
    local losses = redis.call("HINCRBY", prefix .. "losses", key, 1)
    count("started", -1)
    -- Apart in time, so that the page at fault does not take the same others with it again.
    redis.call("ZADD", prefix .. "delayed", now + (losses - 1) * (tonumber(key:sub(1, 4), 16) % 5000), ticket)
  end
  for _, ticket in ipairs(redis.call("ZRANGEBYSCORE", prefix .. "delayed", 0, now, "LIMIT", 0, 100)) do
    redis.call("ZREM", prefix .. "delayed", ticket)
    redis.call("XADD", work, "*", "ticket", ticket)
  end
  local is_network_away = redis.call("EXISTS", prefix .. "paused:*") == 1
  for _ = 1, (is_spent() or is_network_away) and 0 or 100 do
    local read = redis.call("XREADGROUP", "GROUP", "workers", worker, "COUNT", 1, "STREAMS", work, ">")
    if not read then break end
    local id, ticket = read[1][2][1][1], read[1][2][1][2][2]
    local key, _, host = parse(ticket)
    local paused_for = redis.call("PTTL", prefix .. "paused:" .. host)
    if paused_for <= 0 then
      if delay > 0 then redis.call("SET", prefix .. "paused:" .. host, 1, "PX", delay) end
      count("started", 1)
      return { id, ticket, redis.call("HGET", prefix .. "losses", key) or "0" }
    end
    redis.call("ZADD", prefix .. "delayed", now + paused_for, acknowledge(id))
  end
  return { is_finished() and "finished" or "wait" }
end

function steps.renew(worker)
  redis.call("ZADD", prefix .. "workers", now, worker)
  for index = 3, #ARGV do redis.call("XCLAIM", work, "workers", worker, 0, ARGV[index], "JUSTID") end
  return 1
end

function steps.claim(set, member, limit)
  local name = prefix .. "set:" .. set
  if limit == "1" then
    redis.call("HSETNX", prefix .. "owners", set, member)
    return redis.call("HGET", prefix .. "owners", set) == member and 1 or 0
  end
  if redis.call("SCARD", name) < tonumber(limit) then redis.call("SADD", name, member) end
  return redis.call("SISMEMBER", name, member)
end

-- `paused:HOST` holds back the host's pages, and `turn:HOST` each request that the crawler itself makes.
local function hold(host, span)
  for _, name in ipairs({ prefix .. "paused:" .. host, prefix .. "turn:" .. host }) do
    if span > math.max(0, redis.call("PTTL", name)) then redis.call("SET", name, 1, "PX", span) end
  end
end

function steps.pause(host, span)
  hold(host, tonumber(span))
  return 1
end

function steps.book(host, gap)
  local wait = math.max(0, redis.call("PTTL", prefix .. "turn:" .. host))
  hold(host, wait + tonumber(gap))
  return wait
end

-- `silent_since` has each host that has answered, with 0 or the time since which it has only failed.
function steps.answered(host)
  return redis.call("HSET", prefix .. "silent_since", host, 0, "*", 0)
end

function steps.silent(host)
  local since = tonumber(redis.call("HGET", prefix .. "silent_since", host))
  if since ~= 0 then return since and now - since or false end
  redis.call("HSET", prefix .. "silent_since", host, now)
  return 0
end

function steps.retry(id, ticket, after)
  if not acknowledge(id) then return 0 end
  count("started", -1)
  redis.call("HDEL", prefix .. "losses", (parse(ticket)))
  return redis.call("ZADD", prefix .. "delayed", now + tonumber(after), ticket)
end

-- Says whether this attempt is the page's result. It is safe to repeat after a lost reply.
function steps.finish(id, key, attempt, outcome)
  local ticket = acknowledge(id)
  if not ticket then return redis.call("HGET", prefix .. "done", key) == attempt and 1 or 0 end
  redis.call("HSET", prefix .. "done", key, attempt)
  count(outcome, 1)
  if outcome == "skipped" then count("started", -1) end
  for index = 6, #ARGV do offer(ARGV[index]) end
  close(ticket)
  return 1
end

function steps.status()
  local leased = redis.call("XPENDING", work, "workers")[1]
  local totals = redis.call("HMGET", state, "open", "success", "auth_wall", "failed", "skipped")
  return cjson.encode({
    finished = is_finished(), queued = (tonumber(totals[1]) or 0) - leased, leased = leased,
    success = tonumber(totals[2]) or 0, auth_wall = tonumber(totals[3]) or 0, failed = tonumber(totals[4]) or 0,
    skipped = tonumber(totals[5]) or 0, workers = redis.call("ZCOUNT", prefix .. "workers", now - lease, "+inf"),
  })
end

function steps.leave(worker)
  return redis.call("ZREM", prefix .. "workers", worker)
end

return steps[ARGV[1]](ARGV[2], ARGV[3], ARGV[4], ARGV[5])
