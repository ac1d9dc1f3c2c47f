"""The MCP tools, through the official client."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from erelong import NewMessage
from mcp_client import Refusal, over_http, over_stdio

MIB = 1 << 20
BOTH = pytest.mark.parametrize("connect", [over_http, over_stdio])


@pytest.fixture
def mcp(erelong_server):
    with over_http(erelong_server.url, erelong_server.key) as session:
        yield session


def refusal(session, tool, **arguments):
    with pytest.raises(Refusal) as refused:
        session.call(tool, **arguments)
    return refused.value


@BOTH
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_message_is_sent_waits_and_is_handled(erelong_server, erelong_client, connect, mode):
    with connect(erelong_server.url, erelong_server.key, mode) as mcp:
        payload = {"id": 1970670598291982290}
        mcp.call("send_message", queue="mail", payload=payload, after="1h", key="welcome")
        assert mcp.call("lease_messages", queue="mail") == {"messages": []}

        erelong_client.advance_clock("1h")
        [leased] = mcp.call("lease_messages", queue="mail")["messages"]
        assert leased["payload"] == payload
        assert mcp.call("settle_messages", queue="mail", complete=[leased["token"]]) == {"stale": []}
        assert mcp.call("get_message", queue="mail", key="welcome")["status"] == "completed"


def test_messages_and_queues_are_looked_after(mcp):
    assert mcp.call("configure_queue", queue="mail", max_attempts=1, max_pending=None)["settings"]["max_attempts"] == 1
    [sent] = mcp.call("send_message", queue="mail", payload_base64="AP8=", after="1h", group="ada")["messages"]
    assert mcp.call("reschedule_message", queue="mail", id=sent["id"], after="0s")["status"] == "ready"
    [leased] = mcp.call("lease_messages", queue="mail")["messages"]
    mcp.call("settle_messages", queue="mail", fail=[{"token": leased["token"], "error": "no route"}])

    [dead] = mcp.call("list_messages", queue="mail", status="dead", error="route")["messages"]
    assert dead["payload_base64"] == "AP8="
    assert mcp.call("redrive_messages", queue="mail", all=True) == {"count": 1}
    assert mcp.call("cancel_message", queue="mail", id=sent["id"])["status"] == "cancelled"
    assert mcp.call("get_queue", queue="mail")["counts"]["cancelled"] == 1
    assert mcp.call("purge_messages", queue="mail", status="cancelled") == {"count": 1}
    assert [queue["counts"]["cancelled"] for queue in mcp.call("list_queues")["queues"]] == [0]


def test_sagas_and_schedules_are_written_and_read(mcp, erelong_client):
    timeout = {"queue": "orders", "after": "15m", "payload": "late"}
    mcp.call("write_saga", id="order-42", revision=0, state={"step": 1}, timeout=timeout)
    assert mcp.call("get_saga", id="order-42")["timeout"]["payload"] == "late"
    assert "deadline" not in mcp.call("write_saga", id="order-42", revision=1, timeout=None)
    assert [saga["state"] for saga in mcp.call("list_sagas", phase="waiting", blocked=False)["sagas"]] == [{"step": 1}]

    mcp.call("put_schedule", name="beat", queue="beats", payload=None, every="1h")
    assert len(mcp.call("get_schedule", name="beat")["next"]) == 5
    erelong_client.advance_clock("1h")
    assert mcp.call("get_queue", queue="beats")["counts"]["ready"] == 1
    assert mcp.call("pause_schedule", name="beat", paused=True)["next"] == []
    mcp.call("delete_schedule", name="beat")
    assert mcp.call("list_schedules") == {"schedules": []}


def test_the_tools_have_schemas_and_hints_and_the_manual_lists_them(mcp):
    tools = mcp.tools()
    for name, tool in tools.items():
        Draft202012Validator.check_schema(tool.input_schema)
        Draft202012Validator.check_schema(tool.output_schema)
        assert tool.annotations.read_only_hint == name.startswith(("get_", "list_"))
        assert tool.annotations.read_only_hint or tool.annotations.destructive_hint

    manual = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
    named = re.findall(r"`((?:get|list|put|pause|write|delete|[a-z]+(?=_(?:message|queue)))_\w+)`", manual)
    assert set(named) == set(tools)


def test_no_tool_reaches_a_journal(mcp):
    assert not any("journal" in tool.model_dump_json() for tool in mcp.tools().values())
    with pytest.raises(MCPError, match="no tool"):
        mcp.call("read_journal")


@BOTH
def test_each_call_has_the_grants_that_its_key_has_then(erelong_server, erelong_client, connect):
    erelong_client.principals.put("agent", ["send:mail"])
    with connect(erelong_server.url, erelong_client.principals.create_key("agent").key) as mcp:
        mcp.call("send_message", queue="mail", payload=1)
        assert refusal(mcp, "send_message", queue="other", payload=1).code == "forbidden"
        assert refusal(mcp, "list_messages", queue="mail").code == "forbidden"
        erelong_client.principals.put("agent", [])
        assert refusal(mcp, "send_message", queue="mail", payload=1).code == "forbidden"


def refused_status(server, params, headers):
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers = {"Authorization": f"Bearer {server.key}", **usual, **headers}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refused:
        opener.open(urllib.request.Request(f"{server.url}/mcp", call, headers))
    with refused.value as reply:
        return reply.status


def test_a_wrong_key_a_web_page_and_millions_of_values_are_refused(erelong_server):
    assert refused_status(erelong_server, {}, {"Authorization": "Bearer wrong"}) == 401
    assert refused_status(erelong_server, {}, {"Origin": "http://a.example"}) == 403
    assert refused_status(erelong_server, {}, {"Origin": "http://a.example", "Authorization": "Bearer wrong"}) == 403
    assert refused_status(erelong_server, {"many": [0] * 1_600_000}, {}) == 413


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"payload": 1, "afer": "1h"}, 'unknown argument "afer"'),
        ({"payload": 1, "after": 30}, "a duration with a unit"),
        ({"payload": 1, "after": None}, "a duration with a unit"),
        ({"payload": 1, "at": "2040-01-01T09:00:00"}, "offset"),
        ({"payload": {"id": 10**30}}, "write it as a string"),
        ({}, "`payload` is missing"),
    ],
)
def test_a_mistake_is_explained_and_sends_nothing(mcp, arguments, advice):
    assert advice in refusal(mcp, "send_message", queue="mail", **arguments).detail
    assert mcp.call("list_queues") == {"queues": []}


@BOTH
def test_only_a_whole_number_that_would_lose_digits_is_refused(erelong_server, connect):
    with connect(erelong_server.url, erelong_server.key) as mcp:
        payload = [1e300, -6.02e23, 2**64 - 1, -(2**63), f'" {10**30}', "\\"]
        mcp.call("send_message", queue="mail", payload=payload)
        assert mcp.call("lease_messages", queue="mail")["messages"][0]["payload"] == payload
        for number in (2**64, -(2**63) - 1):
            assert "write it as a string" in refusal(mcp, "send_message", queue="mail", payload=["\\", number]).detail


def test_a_call_repeated_under_an_idempotency_key_has_one_effect(mcp):
    first, again = (mcp.call("send_message", queue="mail", payload=1, idempotency_key="once") for _ in range(2))
    assert first == again
    assert mcp.call("get_queue", queue="mail")["counts"]["ready"] == 1


def test_replies_stay_small_and_say_what_they_left_out(mcp, erelong_client):
    queue = erelong_client.queue("large")
    for _ in range(12):
        queue.send("x" * (MIB - 2), headers={"note": "y" * 16000})
    queue.send("small")

    result = mcp.result("list_messages", queue="large")
    assert len(result.content[0].text) < 16 << 10
    *large, small = result.structured_content["messages"]
    assert all(f"has {MIB} bytes" in message["payload"] for message in large)
    assert small["payload"] == "small"
    assert "1 to 100" in refusal(mcp, "list_messages", queue="large", limit=101).detail


def test_a_lease_takes_fewer_messages_rather_than_shorten_one(mcp, erelong_client):
    queue, payloads = erelong_client.queue("large"), [letter * 100_000 for letter in "abc"]
    queue.send_batch(payloads)

    [leased] = mcp.call("lease_messages", queue="large", max=3)["messages"]
    assert leased["payload"] == payloads[0]
    assert [(it.status, it.attempts) for it in queue.messages()] == [("leased", 1), ("ready", 0), ("ready", 0)]


def test_long_keys_groups_and_tokens_are_shortened_too(mcp, erelong_client):
    messages = [NewMessage(1, key=f"{n:512}".replace(" ", "k"), group="g" * 512) for n in range(100)]
    erelong_client.queue("long").send_batch(messages)

    listed = mcp.call("list_messages", queue="long", limit=100)["messages"]
    [stale] = mcp.call("settle_messages", queue="long", complete=["t" * MIB])["stale"]
    assert all(text.startswith("[shortened") for text in (listed[0]["key"], listed[0]["group"], stale))
    assert "1 to 100" in refusal(mcp, "settle_messages", queue="long", complete=["t"] * 101).detail


def test_a_payload_too_deep_to_parse_does_not_hide_its_message(mcp, erelong_client):
    deep = []
    for _ in range(200):
        deep = [deep]
    erelong_client.queue("deep").send(deep)
    [message] = mcp.call("list_messages", queue="deep")["messages"]
    assert message["payload"].startswith("[shortened")
    assert json.loads(mcp.result("lease_messages", queue="deep").content[0].text)["messages"][0]["payload"] == deep
