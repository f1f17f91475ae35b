from typing import Literal

import pytest

from duplex_sim import InputError
from duplex_sim.spec import Spec, redact


def factory(url, delay_ms: int = 5, loud=False, mode: Literal["server", "semantic"] = "server"):
    return url, delay_ms, loud, mode


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("silent", "silent", {}),
        ("a:url=ws://host:9000/v1?x=1&y=2,n=3", "a", {"url": "ws://host:9000/v1?x=1&y=2", "n": "3"}),
        (
            "dir/bot.py:Bot:delay-ms = 3, text=Yes, I do",
            "dir/bot.py:Bot",
            {"delay_ms": "3", "text": "Yes, I do"},
        ),
        (r"C:\bots\bot.py:Bot", r"C:\bots\bot.py:Bot", {}),
    ],
)
def test_parsing(text, name, options):
    assert Spec.parse(text) == Spec(name, options)


def test_options_take_the_type_of_their_annotation_or_default():
    assert Spec.parse("a:url=007,delay_ms=12,loud=no").build(factory) == ("007", 12, False, "server")


def test_a_factory_with_keyword_arguments_takes_any_option():
    assert Spec.parse("a:n=1,other=2").build(lambda n=0, **rest: (n, rest)) == (1, {"other": "2"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:url=u,delay=1", "Did you mean 'delay_ms'"),
        ("a:url=u,mode=semantik", "Did you mean 'semantic'"),
        ("a:url=u,delay_ms=soon", "delay_ms=soon is not valid"),
        ("a:url=u,delay_ms=1.000", "no point or separator"),
        ("a:url=u,url=v", "given twice"),
        ("a", "needs the option 'url'"),
        ("a,url=u", "colon goes before the options"),
    ],
)
def test_a_wrong_spec_says_the_cure(text, message):
    with pytest.raises(InputError, match=message):
        Spec.parse(text).build(factory)


@pytest.mark.parametrize(
    ("options", "secret"),
    [
        ("api_key={}", "first-secret"),
        ("password=two {}", "second-secret"),
        ("url=wss://host/v1?token={}&a=1", "third-secret"),
        ("url=wss://me:{}@host/v1", "fourth-secret"),
        ("authorization=Bearer {}", "fifth-secret"),
    ],
)
def test_a_key_in_a_spec_is_hidden_there_and_wherever_it_is_quoted(options, secret):
    spec = Spec.parse(f"a:{options.format(secret)},max_tokens=12345678")
    assert secret not in str(spec)
    assert str(spec).endswith(",max_tokens=12345678")
    assert secret not in redact(f"The server refused {next(iter(spec.options.values())).split('=')[-1]}.")


def test_keys_in_the_environment_are_hidden_but_placeholders_are_not(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "sk-from-the-environment\n")
    monkeypatch.setenv("OTHER_API_KEY", "none")
    assert redact("none knew sk-from-the-environment") == "none knew ***"
