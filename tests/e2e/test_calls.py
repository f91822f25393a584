"""`calls` and `stats`, on traces whose every event is known."""

import json
import random
import struct

import pytest
from rig import forge
from rig.decoder import calls, tracedump
from rig.forge import Trace, Value

SIZE = Value("size", forge.SIZE)


def names(lines):
    return [line["function"] for line in lines]


def test_each_kind_of_value_is_shown_by_name_and_structs_nest(tmp_path):
    trace = Trace()
    site = trace.site(
        "cudaThing_v2",
        Value("props.allocType", forge.ENUM, 4, "cudaMemAllocationType"),
        Value("props.location.id", forge.SIGNED, 4),
        Value("unread", forge.POINTER),
        Value("props.location.type", forge.ENUM, 4, "cudaMemLocationType"),
        Value("scale", forge.FLOAT, 4),
        Value("name", forge.STRING),
        Value("func", forge.KERNEL),
        Value("huge", forge.SIZE),
        SIZE,
        outputs=[Value("pointer", forge.POINTER), SIZE],
    )
    scale = struct.unpack("<I", struct.pack("<f", 1.5))[0]
    kernel = trace.kernel("_Z3addIfEvPT_")
    inputs = (1, 2**32 - 2, None, 77, scale, b'a"b', kernel, 2**64 - 1, 8)
    trace.thread().call(site, 5000, *inputs, outputs=[0xAB00, 16], took=12000)
    trace.save(tmp_path)

    [line] = calls(tmp_path)
    assert (line["symbol"], line["code"], line["code_name"]) == ("cudaThing_v2", 0, "cudaSuccess")
    assert (line["time_ns"], line["duration_ns"]) == (forge.EPOCH + 5000, 12000)
    assert line["args"] == {
        "props": {"allocType": "cudaMemAllocationTypePinned", "location": {"id": -2, "type": 77}},
        "scale": 1.5,
        "name": 'a"b',
        "func": "add<float>",
        "huge": "0xffffffffffffffff",
        "size": 8,
        "pointer": "0xab00",
        "size_out": 16,
    }
    assert tracedump("calls", tmp_path).stdout == (
        "08:00:00.000005 [pid 100 tid 100] cudaThing(props={allocType=cudaMemAllocationTypePinned, "
        'location={id=-2, type=77}}, scale=1.5, name="a\\"b", func=add<float>, '
        "huge=0xffffffffffffffff, size=8, pointer=[0xab00], size=[16]) = cudaSuccess <0.000012>\n"
    )


def test_repeats_are_counted_wherever_the_writer_put_them(tmp_path):
    trace = Trace()
    getter = trace.site("cudaGetDevice", flags=forge.GETTER)
    other = trace.site("cudaGetLastError", flags=forge.GETTER)
    thread = trace.thread()
    thread.call(getter, 0)
    thread.enter(other, 0)
    thread.repeat(4)
    thread.leave(0)
    thread.repeat(2, written=False)
    thread.seal()
    thread.call(getter, 0)
    trace.save(tmp_path)
    lines = calls(tmp_path)
    assert [(line["function"], line["repeat"], line["lost_before"]) for line in lines] == [
        ("cudaGetDevice", 5, 0),
        ("cudaGetLastError", 3, 0),
        ("cudaGetDevice", 1, 0),
    ]
    assert {(line["timed"], line["duration_ns"]) for line in lines} == {(False, 0)}


def test_a_call_in_flight_has_no_code_and_lasts_until_the_heartbeat(tmp_path):
    trace = Trace(seconds=9, ending="alive")
    trace.thread().enter(trace.site("cudaMalloc", SIZE), 2 * forge.SECOND, 64)
    trace.save(tmp_path)
    [line] = calls(tmp_path)
    assert (line["code"], line["state"], line["args"]) == (None, "in_flight", {"size": 64})
    assert line["duration_ns"] == 7 * forge.SECOND


@pytest.mark.parametrize("seed", range(5))
def test_random_nested_calls_come_back_whole_and_in_order(tmp_path, seed):
    """Blocks end at random, in mid-call too, on several threads of several processes."""
    chance = random.Random(seed)
    traces = [Trace(pid=100 * number) for number in (1, 2, 3)]
    sites = {trace: trace.site("cudaMalloc", SIZE) for trace in traces}
    threads = {trace.thread(): [] for trace in traces for _ in range(3)}
    expected = []
    for time in range(1, 6000):
        thread, entered = chance.choice(list(threads.items()))
        if chance.random() < 0.1:
            thread.seal()
        if entered and (len(entered) == 5 or chance.random() < 0.55):
            call = entered.pop()
            call["code"], call["duration_ns"] = chance.choice([0, 2]), time - call["args"]["size"]
            thread.leave(time, call["code"])
        else:
            thread.enter(sites[thread.trace], time, time)
            call = {"tid": thread.tid, "depth": len(entered), "args": {"size": time}, "code": None}
            entered.append(call)
            expected.append(call)
    for trace in traces:
        trace.save(tmp_path)
    lines = calls(tmp_path)
    assert [
        {key: line[key] for key in call} for line, call in zip(lines, expected, strict=True)
    ] == expected
    assert not any(line["lost_before"] for line in lines)


@pytest.fixture
def aged(tmp_path):
    """A trace whose ring has lost 30 calls, a failure and the start of a long call among them."""
    trace = Trace()
    malloc, group = trace.site("cudaMalloc", SIZE), trace.site("ncclGroupEnd", library=forge.NCCL)
    thread = trace.thread()
    for size in range(29):
        if size == 10:
            thread.fail(malloc, 100, size, code=2, count=1, message=b"no room")
        else:
            thread.call(malloc, size * 10, size)
    thread.enter(group, 500)
    thread.seal(lost=True)
    thread.call(malloc, 510, 99)
    thread.leave(600)
    return trace.save(tmp_path)


def test_lost_calls_are_counted_and_a_kept_failure_is_listed_among_them(aged):
    assert [(c["function"], c["code"], c["lost_before"], c["message"]) for c in calls(aged)] == [
        ("cudaMalloc", 2, 10, "no room"),
        ("ncclGroupEnd", 0, 18, None),
        ("cudaMalloc", 0, 0, None),
    ]
    text = tracedump("calls", aged).stdout.splitlines()
    assert text[0].endswith("--- 10 calls not in the trace ---")
    assert text[2].endswith("--- 18 calls not in the trace ---")
    assert len(text) == 5
    assert "not in the traces: 28 calls" in tracedump("calls", "--failed", aged).stderr


def test_a_result_in_a_lost_block_is_not_taken_for_a_hang(tmp_path):
    trace = Trace()
    site = trace.site("cudaDeviceSynchronize")
    thread = trace.thread()
    thread.enter(site, 1)
    thread.seal()
    thread.leave(2)
    thread.seal(lost=True)
    thread.call(site, 3)
    assert [line["state"] for line in calls(trace.save(tmp_path))] == ["lost", "returned"]


@pytest.fixture
def two_ranks(tmp_path):
    for rank in (0, 1):
        trace = Trace(pid=100 + 10 * rank).join(7, rank, 2)
        malloc, free = trace.site("cudaMalloc", SIZE), trace.site("cudaFree")
        thread = trace.thread()
        for step in range(1, 6):
            thread.call(malloc, 100 * step + rank, step, code=2 * (step % 2), took=step)
            thread.call(free, 100 * step + 50 + rank)
        trace.save(tmp_path)
    return tmp_path


def test_last_applies_after_the_other_filters(two_ranks):
    lines = calls("--failed", "--rank", "1", "--last", "2", two_ranks)
    assert [(line["ranks"], line["args"]["size"]) for line in lines] == [([1], 3), ([1], 5)]
    assert names(calls("--function", "nccl*", "--rank=0-1", two_ranks)) == ["ncclCommInitRank"] * 2
    assert len(calls("--last", "1000000000000", two_ranks)) == 22
    assert calls("--last", "0", two_ranks) == []


def test_stats_count_calls_failures_and_time(two_ranks):
    rows = json.loads(tracedump("stats", "--json", two_ranks).stdout)["functions"]
    assert [(r["function"], r["count"], r["failures"], r["total_ns"]) for r in rows] == [
        ("cudaMalloc", 10, 6, 30),
        ("cudaFree", 10, 0, 10),
        ("ncclCommInitRank", 2, 0, 2),
    ]
    table = [
        line.split() for line in tracedump("stats", "--rank", "0", two_ranks).stdout.splitlines()
    ]
    assert table[1] == ["5", "3", "15", "ns", "3", "ns", "5", "ns", "cudaMalloc"]
    assert table[-1] == ["11", "3", "-", "-", "-", "total"]


def test_stats_say_what_is_missing(aged):
    assert json.loads(tracedump("stats", "--json", aged).stdout)["lost_calls"] == 28


def test_stacks_are_given_only_when_asked_for(tmp_path):
    path = forge.failed_job().save(tmp_path)
    assert "stack" not in calls(path)[0]
    [line] = calls("--stacks", "--function", "cudaMemPoolCreate", path)
    assert (line["stack"][0]["function"], line["stack"][0]["module"]) == (
        "commAlloc",
        "libnccl.so.2",
    )
    assert [frame["line"] for frame in line["python"]] == [5, 9, 3, 41, 88]
