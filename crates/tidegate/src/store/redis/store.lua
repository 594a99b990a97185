-- Everything that Tidegate asks of the server: tell the time, read records, or compare and set them.
-- It knows nothing of what a record means. Times are microseconds, which a Lua number holds exactly.

-- The layout of the keys. Every request checks it, so a version that changes it also stops those that are running.
local FORMAT = '1'

-- Only the journal has a listing.
local store, catalogue, records, expiries, listed = unpack(KEYS)
local operation, seen, deadline, client_time = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local SECOND = 1000000

local format, shift, latest = unpack(redis.call('HMGET', store, 'format', 'shift', 'latest'))
if format and format ~= FORMAT then
  return redis.error_reply('NEWER ' .. format)
elseif operation == 'open' then
  -- A write, so that a replica cannot pass for the primary.
  redis.call('HSETNX', store, 'format', FORMAT)
elseif not format then
  redis.pcall('HSET', store, 'format', FORMAT)
end

-- The store's time is the server's, plus a shift that takes up any step of that clock.
-- A forward step by less than the timeout passes unnoticed, and frees budget that much early.
local time = redis.call('TIME')
local wall = time[1] * SECOND + time[2]
local now, latest = wall + (tonumber(shift) or 0), tonumber(latest) or 0
local is_late = deadline > 0 and now > deadline
if is_late and client_time == 0 then
  -- Either the client has given up on this request, or the clock has jumped. Only it can tell, by asking again.
  return { 'late', now, wall, {} }
elseif now < latest or now < seen or (is_late and latest <= deadline) then
  now = math.max(latest, seen, client_time)
  redis.pcall('HSET', store, 'shift', now - wall)
end
if now > latest + SECOND then
  redis.pcall('HSET', store, 'latest', now)
end

if operation == 'open' then
  return { 'done', now, wall, {} }
elseif operation == 'catalogue' then
  return { 'done', now, wall, redis.call('ZRANGEBYSCORE', catalogue, now, '+inf') }
end

-- From here on, arguments come in lists, each led by its length. This hands the next to a command, in parts
-- that fit Lua's stack.
local at = 8
local function with_list(command, key)
  local last, answers = at + ARGV[at], {}
  for first = at + 1, last, 1000 do
    local answer = redis.call(command, key, unpack(ARGV, first, math.min(first + 999, last)))
    for _, value in ipairs(command == 'HMGET' and answer or {}) do
      answers[#answers + 1] = value or ''
    end
  end
  at = last + 1
  return answers
end
local values = with_list('HMGET', records)

-- After the named records come the names and values of others: of all, unless there are too many, or of those
-- that are listed in a range.
if operation == 'read' then
  local most = tonumber(ARGV[7])
  if most == 0 or redis.call('HLEN', records) > most then
    return { 'named', now, wall, values }
  end
  for _, item in ipairs(redis.call('HGETALL', records)) do
    values[#values + 1] = item
  end
  return { 'done', now, wall, values }
elseif operation == 'list' then
  for _, field in ipairs(redis.call('ZRANGEBYLEX', listed, ARGV[5], ARGV[6])) do
    values[#values + 1] = field
    values[#values + 1] = redis.call('HGET', records, field) or ''
  end
  return { 'done', now, wall, values }
end

-- Compare and set. The first two records named are the turn, and the writer's mark, which is new with each write.
local mark, since, lease = ARGV[5], tonumber(ARGV[6]), tonumber(ARGV[7])
local turn, writer = ARGV[9], ARGV[10]
if mark ~= '' and values[2] == mark then
  -- It was sent twice. Setting the mark again gives this connection something to WAIT for.
  redis.call('HSET', records, writer, mark)
  return { 'done', now, wall, {} }
end

-- In one writer's turn no other writes, unless it has been trying for clearly longer.
local holder, holder_since, ends = string.match(values[1], '^(%S+) (%d+) (%d+)$')
local must_yield = holder and holder ~= writer and now < tonumber(ends)
  and (since == 0 or since + SECOND / 50 > tonumber(holder_since))
if must_yield and mark ~= '' then
  return { 'busy', now, wall, {} }
end
for index = 2, #values do
  if values[index] ~= ARGV[at + index - 1] then
    if since > 0 and not must_yield then
      redis.call('HSET', records, turn, string.format('%s %.0f %.0f', writer, since, now + lease))
    end
    return { 'changed', now, wall, values }
  end
end
at = at + #values
if holder and not must_yield then
  redis.call('HDEL', records, turn)
end

-- The values go last, so that a command which the user may not run fails before any has changed.
with_list('ZADD', expiries)
with_list('ZREM', expiries)
with_list('ZADD', listed)
with_list('ZREM', listed)
with_list('HSET', records)

local keep_until, most_pruned = tonumber(ARGV[at]), tonumber(ARGV[at + 1])
local expired = most_pruned > 0 and redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, most_pruned) or {}
if #expired > 0 then
  redis.call('HDEL', records, unpack(expired))
  for _, index in ipairs({ expiries, listed }) do
    redis.call('ZREM', index, unpack(expired))
  end
end
-- Records that nobody writes any more are never pruned, so their keys expire as a whole.
if keep_until > 0 and now + redis.call('PTTL', records) * 1000 < keep_until then
  for _, key in ipairs({ records, expiries }) do
    redis.call('PEXPIRE', key, string.format('%.0f', (keep_until - now) / 1000))
  end
  redis.call('ZREMRANGEBYSCORE', catalogue, '-inf', now)
  redis.call('ZADD', catalogue, keep_until, records)
end
return { 'done', now, wall, {} }
