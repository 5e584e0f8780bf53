// The store's Lua scripts. After the prefix, its keys are:
//
//   row:ID         a hash of a request's owner, version, state, body and queue, or of a conversation lease
//   QUEUE          the ids in a queue, as a sorted set
//   QUEUE:OWNER    the ids in a queue that belong to one owner
//   lease:REPLICA  the replica's lease, which expires unless it is renewed
//
// `ARGV[1]` is always the prefix. Row keys are read from the queues, so they cannot be declared in `KEYS`.

import { MAX_PAGE_BYTES } from "../inbox/store/interface.js";

const PRELUDE = `
local prefix = ARGV[1]

local function getQueueKeys(queue, owner) return { prefix .. queue, prefix .. queue .. ':' .. owner } end

-- A queue's TTL is the maximum TTL of its rows.
local function enqueueId(queueKey, id, retentionMs)
  redis.call('ZADD', queueKey, 0, id)
  if redis.call('PTTL', queueKey) < tonumber(retentionMs) then redis.call('PEXPIRE', queueKey, retentionMs) end
end
`;

/**
 * A read's first arguments are `projection` and `maxRowBytes`. If its first row is larger than that, it returns only
 * the row's size, so that the caller can repeat the read with a longer timeout.
 */
const READ_PRELUDE = `${PRELUDE}
local projection, maxRowBytes = ARGV[2], tonumber(ARGV[3])
local rows, pageBytes, oversizedRowBytes = {}, 0, nil

-- Returns false for a missing row, 'omitted' for a row that exceeds the page, and otherwise the row.
local function appendRow(id)
  local key, count = prefix .. 'row:' .. id, #rows
  local size = redis.call('HSTRLEN', key, 'state')
  if size == 0 then return false end
  if projection == 'full' then size = size + redis.call('HSTRLEN', key, 'body') end
  if count == 0 and size > maxRowBytes then oversizedRowBytes = size end
  local isOmitted = oversizedRowBytes or (count > 0 and pageBytes + size > ${MAX_PAGE_BYTES})
  local row = isOmitted and {}
    or projection == 'full' and redis.call('HMGET', key, 'owner', 'version', 'state', 'queue', 'body')
    or redis.call('HMGET', key, 'owner', 'version', 'state', 'queue')
  pageBytes = pageBytes + size
  rows[count + 1], rows[count + 2], rows[count + 3] = id, row[1] or '', row[2] or ''
  rows[count + 4], rows[count + 5] = row[3] or '', row[5] or ''
  return isOmitted and 'omitted' or row
end
`;

/** The number of reply elements per row: id, owner, version, state and body. `""` encodes an absent or omitted one. */
export const ROW_FIELD_COUNT = 5;

/** Further arguments: the ids. Restores a row's evicted queue entry, unless Redis is out of memory. */
export const READ_ROWS_SCRIPT = `${READ_PRELUDE}
for index = 4, #ARGV do
  local id = ARGV[index]
  local row = appendRow(id)
  if row and row ~= 'omitted' and row[4] then
    for _, queueKey in ipairs(getQueueKeys(row[4], row[1])) do
      if not redis.call('ZSCORE', queueKey, id) then
        pcall(enqueueId, queueKey, id, redis.call('PTTL', prefix .. 'row:' .. id))
      end
    end
  end
end
return oversizedRowBytes or rows`;

/** Further arguments: `queueKey`, `after` and `limit`. Removes ids whose rows no longer exist from the queue. */
export const READ_PAGE_SCRIPT = `${READ_PRELUDE}
local queueKey, after, limit = prefix .. ARGV[4], ARGV[5], tonumber(ARGV[6])
while limit > 0 do
  local ids = redis.call('ZRANGE', queueKey, '(' .. after, '+', 'BYLEX', 'LIMIT', 0, limit)
  local isLastPage = #ids < limit
  for _, id in ipairs(ids) do
    local row = appendRow(id)
    if row == 'omitted' then return oversizedRowBytes or rows end
    if row then limit = limit - 1 else redis.call('ZREM', queueKey, id) end
    after = id
  end
  if isLastPage then break end
end
return rows`;

/** The reply of `WRITE_ROW_SCRIPT` if the Redis user may not publish on the channel. */
export const CHANNEL_DENIED_REPLY = -1;

/**
 * `""` encodes an absent version, queue or body. Redis does not roll back a script that fails, so the commands that can
 * be refused come first: `PUBLISH` by an ACL, and the first `HSET` at `maxmemory`.
 */
export const WRITE_ROW_SCRIPT = `${PRELUDE}
local id, expectedVersion, owner, version, state, queue, body, retentionMs, channel, notification = unpack(ARGV, 2)
local key = prefix .. 'row:' .. id
local previous = redis.call('HMGET', key, 'version', 'queue')
if (previous[1] or '') ~= expectedVersion then return 0 end
if type(redis.pcall('PUBLISH', channel, notification)) == 'table' then return ${CHANNEL_DENIED_REPLY} end

redis.call('HSET', key, 'owner', owner, 'version', version, 'state', state, 'queue', queue)
if queue == '' then redis.call('HDEL', key, 'queue', 'body')
elseif body ~= '' then redis.call('HSET', key, 'body', body) end
redis.call('PEXPIRE', key, retentionMs)

-- If the row was evicted, its id may remain in either queue, so remove it from both.
for _, otherQueue in ipairs(previous[1] and { previous[2] or nil } or { 'unanswered', 'answered' }) do
  if otherQueue ~= queue then
    for _, queueKey in ipairs(getQueueKeys(otherQueue, owner)) do redis.call('ZREM', queueKey, id) end
  end
end
if queue ~= '' then
  for _, queueKey in ipairs(getQueueKeys(queue, owner)) do enqueueId(queueKey, id, retentionMs) end
end
return 1`;
