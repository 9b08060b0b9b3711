-- Sends each request of a file once, for some seconds, then waits for the answers under way, so
-- that every stored row can be set against an answer. Prints one line of JSON.
local ffi = require("ffi")
ffi.cdef([[
    typedef struct { long seconds; long microseconds; } moment;
    int gettimeofday(moment *, void *);
    int getpid(void);
    int kill(int, int);
]])
local NEVER, SIGINT = 1e8, 2
local moment = ffi.new("moment")

local function now()
    ffi.C.gettimeofday(moment, nil)
    return tonumber(moment.seconds) + tonumber(ffi.cast("int", moment.microseconds)) / 1e6
end

local thread
function setup(only_thread)
    thread = only_thread
end

local requests, pauses, sent, promised, under_way = {}, {}, 0, 0, 0
local seconds, pause, is_polite
statuses = {}

function init(arguments)
    seconds, pause, is_polite = tonumber(arguments[2]), tonumber(arguments[3]), arguments[4] == "True"
    for request in io.open(arguments[1], "rb"):read("*a"):gmatch("%Z+") do
        requests[#requests + 1] = request
    end
end

local function is_over()
    -- wrk takes one request at the start, to look at it.
    return now() >= started + seconds or promised >= #requests - 1
end

function delay()
    started = started or now()
    local wait = table.remove(pauses) or pause
    if is_over() or now() + wait >= started + seconds then
        if under_way == 0 then
            ffi.C.kill(ffi.C.getpid(), SIGINT)
        end
        return NEVER
    end
    promised, under_way = promised + 1, under_way + 1
    return wait * 1000
end

function request()
    sent = sent + 1
    return requests[sent]
end

function response(status, headers)
    under_way, ended = under_way - 1, now()
    statuses[tostring(status)] = (statuses[tostring(status)] or 0) + 1
    if is_polite then
        pauses[#pauses + 1] = tonumber(headers["retry-after"] or headers["Retry-After"])
    end
end

function done(summary, latency)
    local counts, faults = {}, summary.errors
    for status, count in pairs(thread:get("statuses")) do
        counts[#counts + 1] = string.format('"%s": %d', status, count)
    end
    print(string.format(
        '{"seconds": %f, "p50": %f, "p99": %f, "broken": %d, "statuses": {%s}}',
        thread:get("ended") - thread:get("started"), latency:percentile(50) / 1e6,
        latency:percentile(99) / 1e6, faults.connect + faults.read + faults.write + faults.timeout,
        table.concat(counts, ", ")
    ))
end
