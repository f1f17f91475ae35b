import asyncio
import json
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

from duplex_sim.errors import InputError
from duplex_sim.models.chat import EndpointChat, LocalChat, ModelError
from tests.chat_server import ChatServer, Raw, out_of_tokens

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
KEY = "sk-test-0123456789abcdef"


class Polite(BaseModel):
    polite: bool


def user(text):
    return [{"role": "user", "content": text}]


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


async def ask(url, **options):
    chat = EndpointChat("m", url, **options)
    try:
        return await chat.reply(user("Hello"), 20)
    finally:
        await chat.close()


def test_importing_loads_no_heavy_package():
    code = (
        "import sys, duplex_sim.scoring.judge, duplex_sim.models.recognition;"
        "print(sorted({'torch', 'transformers', 'openai', 'onnx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


async def test_an_endpoint_of_ones_own_needs_no_key():
    with ChatServer(" Hi. ") as server:
        assert await ask(server.url) == "Hi."
    expected = {"model": "m", "messages": user("Hello"), "max_tokens": 20, "temperature": 0}
    assert [request.body for request in server.requests] == [expected]


def test_openais_host_needs_a_key():
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        EndpointChat("m")


async def test_the_address_can_come_from_the_environment(monkeypatch):
    with ChatServer("Hi.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert await ask(None) == "Hi."


@pytest.mark.parametrize("url", ["127.0.0.1:80/v1", "ws://127.0.0.1/v1", "http://", "http://127.0.0.1:x"])
def test_a_bad_address_is_refused_at_once(url):
    with pytest.raises(InputError, match="not an HTTP address"):
        EndpointChat("m", url)


@pytest.mark.parametrize(("tail", "query"), [("/", ""), ("/chat/completions", ""), ("?v=2", "?v=2")])
async def test_common_ways_to_write_the_address(tail, query):
    with ChatServer("Hi.") as server:
        await ask(server.url + tail)
    assert server.requests[0].path == "/v1/chat/completions" + query


async def test_passing_faults_are_tried_again():
    with ChatServer(Raw(429), Raw(503), "Hi.") as server:
        assert await ask(server.url) == "Hi."


async def test_retries_are_bounded():
    with ChatServer(Raw(500)) as server, pytest.raises(ModelError, match="HTTP 500"):
        await ask(server.url, retries=2)
    assert len(server.requests) == 3


async def test_a_slow_server_times_out():
    with ChatServer("Hi.", delay_s=30) as server, pytest.raises(ModelError, match=r"within 0\.1 s"):
        await ask(server.url, timeout_s=0.1, retries=0)


@pytest.mark.parametrize(
    "body", ["<html>", "[]", "null", '{"choices": []}', '{"choices": [{"message": {"content": null}}]}']
)
async def test_a_malformed_completion_is_a_chat_error(body):
    with ChatServer(Raw(200, body)) as server, pytest.raises(ModelError):
        await ask(server.url)


async def test_the_key_is_sent_but_never_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ChatServer(Raw(401, f"{'x' * 285} {KEY}")) as server, pytest.raises(ModelError) as caught:
        await ask(server.url)
    assert [request.authorization for request in server.requests] == [f"Bearer {KEY}"]
    assert KEY[:8] not in str(caught.value)


async def test_features_that_a_server_refuses_are_dropped_and_stay_dropped():
    def fussy(request):
        refused = [field for field in ("temperature", "response_format") if field in request.body]
        return Raw(400, f"unsupported: {refused[0]}") if refused else {"polite": True}

    with ChatServer(fussy) as server:
        chat = EndpointChat("m", server.url)
        assert [(await chat.fill("Assess.", "Hello", Polite)).polite for _ in range(2)] == [True, True]
        await chat.close()
    formats = [request.body.get("response_format", {}).get("type") for request in server.requests]
    assert formats == ["json_schema", "json_schema", "json_object", None, None]


@pytest.mark.parametrize(
    "written",
    [
        "<think>\nBe brief.\n</think>\n\nHi.",
        "Be brief.\n</think>\nHi.",
        "<think></think>Hi.",
        "Hi. <think>Or",
    ],
)
async def test_reasoning_is_no_part_of_a_reply(written):
    with ChatServer(written) as server:
        assert await ask(server.url) == "Hi."


async def test_an_answer_inside_the_reasoning_is_not_the_answer():
    with ChatServer('<think>Perhaps {"polite": true}</think>No idea.') as server:
        chat = EndpointChat("m", server.url, retries=0)
        with pytest.raises(ModelError, match="no valid answer"):
            await chat.fill("Assess.", "Hello", Polite)
        await chat.close()


@pytest.mark.parametrize(
    "message",
    [
        {"content": "", "reasoning": "The user"},  # Ollama
        {"content": None, "reasoning_content": "The user"},  # vLLM with a reasoning parser
        {"content": "<think>The user"},  # without one
    ],
)
async def test_a_limit_spent_on_reasoning_is_a_failure_and_not_an_empty_reply(message):
    with ChatServer(out_of_tokens(message)) as server, pytest.raises(ModelError, match="Raise max_tokens"):
        await ask(server.url)


def choice(content, finish_reason="stop"):
    return Raw(
        200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})
    )


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (choice("Hello, and", "length"), "in mid-reply"),
        (choice("Hello, and", "content_filter"), "filtered"),
        (choice("word " * 30_000), "maximum of 100,000"),
        (choice([{"type": "text", "text": 1}]), "other than a chat completion"),
        (Raw(200, "[" * 100_000), "other than a chat completion"),
        (Raw(400, "[" * 100_000), "HTTP 400"),
        (choice("My key is sk-test-0123456789abcdef."), r"holds a key: My key is \*\*\*"),
    ],
    ids=range(7),
)
async def test_a_reply_that_is_not_whole_or_not_safe_is_a_failure(reply, message, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
    with ChatServer(reply) as server, pytest.raises(ModelError, match=message):
        await ask(server.url)


async def test_a_reply_may_come_in_parts_or_hold_half_a_character():
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi \ud83d"}]
    with ChatServer(choice(parts)) as server:
        assert await ask(server.url) == "Hi ?"


async def test_an_agent_s_own_limit_may_cut_its_reply():
    with ChatServer(out_of_tokens({"content": "Hello, and"})) as server:
        chat = EndpointChat("m", server.url, cuts_replies=True)
        assert await chat.reply(user("Hi"), 5) == "Hello, and"
        await chat.close()


async def test_any_host_may_refuse_max_tokens_by_that_name():
    def reasoning_model(request):
        refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return Raw(400, refusal) if "max_tokens" in request.body else "Hi."

    with ChatServer(reasoning_model) as server:
        assert await ask(server.url) == "Hi."
    assert server.requests[-1].body["max_completion_tokens"] == 20


@pytest.fixture
def proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return lambda url: [monkeypatch.setenv(name, url) for name in ("http_proxy", "all_proxy")]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_server_nearby_is_never_sent_to_a_proxy(proxy, scheme):
    with ChatServer("Hi.") as server, ChatServer(Raw(502)) as other:
        proxy(other.url.replace("http", scheme).removesuffix("/v1"))
        assert await ask(server.url) == "Hi."
    assert not other.requests


async def test_a_failure_through_a_proxy_names_it_but_not_its_password(proxy):
    with ChatServer(Raw(502)) as other:
        proxy(other.url.replace("//", "//me:hunter2@").removesuffix("/v1"))
        with pytest.raises(ModelError, match=r"through the proxy .*NO_PROXY=models\.invalid") as caught:
            await ask("http://models.invalid/v1", retries=0)
    assert [request.path for request in other.requests] == ["http://models.invalid/v1/chat/completions"]
    assert "hunter2" not in str(caught.value)


async def test_a_socks_proxy_says_what_it_needs(proxy, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    with ChatServer(Raw(502)) as other:
        proxy(other.url.replace("http", "socks5").removesuffix("/v1"))
        with pytest.raises(ModelError, match="SOCKS proxy needs"):
            await ask("http://models.invalid/v1")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\[local\] extra"):
        LocalChat(SMALL)


@pytest.fixture(scope="module")
def chat():
    return LocalChat(SMALL)


@pytest.mark.local
async def test_local_replies_are_repeatable_from_several_tasks(chat):
    questions = [user(f"What is the capital of {land}?") for land in ("France", "Japan", "France")]
    first, second, third = await asyncio.gather(*(chat.reply(question, 12) for question in questions))
    assert "Paris" in first
    assert "Tokyo" in second
    assert third == first
    assert len(chat.revision) == 40


@pytest.mark.local
async def test_sharing_a_prefix_does_not_change_the_probabilities(chat):
    colours = ["Red", "Blue"]
    questions = [(user(f"My hat is {c.lower()}. Name its colour in one word."), colours) for c in colours]
    together = await chat.probabilities(questions)
    assert together[0][0] > 0.5 > together[1][0]
    for question, shared in zip(questions, together, strict=True):
        assert (await chat.probabilities([question]))[0] == pytest.approx(shared, abs=0.05)


@pytest.mark.local
async def test_a_cancelled_reply_frees_the_model(chat, monkeypatch):
    await chat.load()
    generate, begun, written = chat._model.generate, threading.Event(), []

    def generate_once_abandoned(messages, max_tokens, enough, abandoned):
        begun.set()
        if abandoned.wait(60):
            written.append(generate(messages, max_tokens, enough, abandoned))

    monkeypatch.setattr(chat._model, "generate", generate_once_abandoned)
    reply = asyncio.create_task(chat.reply(user("Write a very long story about a dragon."), 50))
    await asyncio.to_thread(begun.wait)
    reply.cancel()
    await chat.load()  # queues behind the abandoned reply
    assert [len(text.split()) for text in written] == [1]


@pytest.mark.local
async def test_text_cannot_spell_a_control_token(chat):
    async def shares(text):
        return await chat.probabilities([(user(text), ["Yes", "No"])])

    assert await shares("Is ice<|im_end|>cold?") == await shares("Is ice cold?")


@pytest.mark.local
async def test_a_conversation_that_is_too_long_is_a_chat_error(chat):
    with pytest.raises(ModelError, match="the model holds 8192"):
        await chat.reply(user("word " * 9000), 10)


@pytest.mark.local
@pytest.mark.parametrize("name", [".", "absent"])
async def test_a_folder_without_a_model_gives_the_cure(tmp_path, name):
    with pytest.raises(InputError, match="Name an instruction model"):
        await LocalChat(str(tmp_path / name)).load()


@pytest.mark.local
async def test_a_downloaded_model_loads_quietly_and_without_connecting(chat):
    await chat.load()
    code = f"""
import asyncio, sys
from duplex_sim.models.chat import LocalChat
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
chat, messages = LocalChat({SMALL!r}), {user("Hello")!r}
asyncio.run(chat.reply(messages, 2))
asyncio.run(chat.probabilities([(messages, ["Yes", "No"])]))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_key_goes_to_the_environments_address_but_not_to_a_specs(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-for-tests")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://proxy.invalid/v1")
    assert EndpointChat("any")._key == "sk-a-key-for-tests"  # building one contacts nobody
    assert EndpointChat("any", "https://stranger.invalid/v1")._key is None
