"""The Lua that changes a conversation's list. Redis runs each script as one step."""

import hashlib

from nlu_server.stores import KEPT_TURNS, STAMP_SIZE


class Script:
    def __init__(self, source: str) -> None:
        self.source = source.encode()
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()


APPENDED, FOLLOWS, WHOLE, WAS_DELETED = range(4)

# Each script takes the time to live, then the arguments of each of its keys, and returns a reply for each key.

# A key's arguments: a byte that counts the entries to append, joined to the stamp that the caller saw last; and those
# entries. `pcall` returns a failure as a table, which becomes that key's reply and stops no other.
APPEND_OR_READ = Script(f"""
local function append_or_read(key, after, first, last)
  local entry = redis.pcall('LINDEX', key, -1)
  if type(entry) == 'table' then return entry end
  if entry == 'deleted' then return {{{WAS_DELETED}}} end
  if first <= last and string.sub(entry or '', 1, {STAMP_SIZE}) == after then
    local length = redis.pcall('RPUSH', key, unpack(ARGV, first, last))
    if type(length) == 'table' then return length end
    if length > {KEPT_TURNS} then redis.call('LTRIM', key, -{KEPT_TURNS}, -1) end
    redis.call('PEXPIRE', key, ARGV[1])
    return {{{APPENDED}}}
  end
  if after == '' then return {{{WHOLE}, unpack(redis.call('LRANGE', key, 0, -1))}} end
  local unseen = {{}}
  while entry and string.sub(entry, 1, {STAMP_SIZE}) ~= after do
    table.insert(unseen, 1, entry)
    entry = redis.call('LINDEX', key, -1 - #unseen)
  end
  return {{entry and {FOLLOWS} or {WHOLE}, unpack(unseen)}}
end

local replies, head = {{}}, 2
for position, key in ipairs(KEYS) do
  local last = head + string.byte(ARGV[head])
  replies[position] = append_or_read(key, string.sub(ARGV[head], 2), head + 1, last)
  head = last + 1
end
return replies
""")

# Takes how long to refuse the id. A full Redis lets a script that began by freeing memory go on, so deleting
# works even then.
DELETE = Script("""
redis.call('DEL', KEYS[1])
redis.call('RPUSH', KEYS[1], 'deleted')
return {redis.call('PEXPIRE', KEYS[1], ARGV[2])}
""")

# Takes the deletion's id, and how long to keep it.
RECORD_DELETION = Script("""
redis.call('DEL', KEYS[1])
return {redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])}
""")

READ_DELETION = Script("return {redis.call('GET', KEYS[1]) or ''}")

# A replica, or a Redis that is full, answers PING and yet takes no turn.
PROBE = Script("return {redis.call('SET', KEYS[1], '', 'PX', 10000)}")
