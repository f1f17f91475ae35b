"""A chat model behind any OpenAI-compatible endpoint."""

import asyncio
import json
import re
from typing import TYPE_CHECKING, Any, get_args

from pydantic.fields import FieldInfo

from duplex_sim.errors import first_fault
from duplex_sim.models.chat.interface import OUT_OF_TOKENS, Form, Message, without_reasoning
from duplex_sim.models.failures import ModelError
from duplex_sim.models.server import OPENAI_HOST, ModelServer
from duplex_sim.spec import redact

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_LONGEST_BACKOFF_S = 60  # allowed for each retry, on top of its timeout
_LARGEST_BODY = 64 * 10**6  # bytes; a reply may hold minutes of audio
_LONGEST_TEXT = 100_000  # characters
_MOST_BRACES = 100  # places in a reply at which a JSON object is looked for
_CUT_SHORT = {
    "length": "reached its token limit in mid-reply. Raise max_tokens",
    "content_filter": "filtered its reply",
}
_PLAIN_TYPES: dict[Any, str] = {bool: "true for yes, false for no", float: "a number", str: "a string"}


class EndpointChat(ModelServer):
    """A reply that the token limit cut off is an error, unless `cuts_replies` says that this is intended."""

    def __init__(
        self,
        model: str,
        url: str | None = None,
        timeout_s: float = 90,
        retries: int = 3,
        cuts_replies: bool = False,
        pin: str = "",
    ) -> None:
        super().__init__(model, url, timeout_s, retries, pin)
        self._cuts_replies = cuts_replies
        self._client: AsyncOpenAI | None = None
        self._refused: set[str] = set()  # optional features that this server turned down
        if self.host == OPENAI_HOST:
            self._refused.add("max_tokens")  # known beforehand, which saves the first reply a round trip

    async def load(self) -> None:
        await self._connected()

    async def reply(self, messages: list[Message], max_tokens: int) -> str:
        text = self._content(await self.completion({"messages": messages}, max_tokens))
        if redact(text) != text:  # replies are spoken, logged and cached
            raise self.failure("sent a reply that holds a key", text)
        return text

    async def fill(self, task: str, material: str, form: type[Form]) -> Form:
        fields = [f'- "{name}": {_describe(field)}' for name, field in form.model_fields.items()]
        task = "\n".join([task, "", "Answer with one JSON object that has these fields:", *fields])
        asked: list[Message] = [{"role": "system", "content": task}, {"role": "user", "content": material}]
        messages, schema = asked, _strict_schema(form)
        for _ in range(1 + self._retries):  # not every server keeps to the schema
            reply = redact(self._content(await self.completion({"messages": messages}, schema=schema)))
            try:
                return _answer_in(reply, form)
            except ValueError as error:
                fault = first_fault(error)
            # Without sampling, the same request would bring the same reply.
            messages = [
                *asked,
                {"role": "assistant", "content": reply or "(nothing)"},
                {"role": "user", "content": f"That is not valid ({fault}). Send only the JSON object."},
            ]
        raise ModelError(f"no valid answer in {1 + self._retries} tries; the last: {fault}")

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _connected(self) -> "AsyncOpenAI":
        if self._client is None:
            client = await asyncio.to_thread(self._make_client)  # importing openai would stall the loop
            self._client = self._client or client
        return self._client

    def _make_client(self) -> "AsyncOpenAI":
        from openai import AsyncOpenAI, DefaultAsyncHttpxClient

        client = AsyncOpenAI(**self.client_options("/chat/completions", DefaultAsyncHttpxClient))
        _ = client.chat.completions  # imported on first use
        return client

    async def completion(
        self, request: dict[str, Any], max_tokens: int | None = None, schema: dict[str, Any] | None = None
    ) -> str:
        """The server's whole answer, unread, for requests and replies that hold more than text."""
        completions = (await self._connected()).chat.completions.with_streaming_response
        import openai

        # The package's timeout is for each read, so a server that trickles bytes would never meet it.
        deadline_s = self._timeout_s + self._retries * (self._timeout_s + _LONGEST_BACKOFF_S)
        while True:  # each further round has one optional feature fewer
            optional = self._optional_fields(schema, max_tokens)
            try:
                async with (
                    asyncio.timeout(deadline_s),
                    completions.create(model=self.name, **request, **optional) as response,
                    asyncio.timeout(self._timeout_s),
                ):
                    body = bytearray()
                    async for piece in response.iter_bytes():
                        body += piece
                        if len(body) > _LARGEST_BODY:
                            raise self.failure(f"sent more than the maximum of {_LARGEST_BODY // 10**6} MB")
                return body.decode(errors="replace")
            except openai.APIStatusError as error:
                if not (feature := _refused_feature(error.status_code, error.response.text, optional)):
                    raise self.explain(error) from None
                self._refused.add(feature)
            except ModelError:
                raise
            except Exception as error:  # a lost body is the HTTP client's error, whose type varies by version
                raise self.explain(error) from None

    def _optional_fields(self, schema: dict[str, Any] | None, max_tokens: int | None) -> dict[str, Any]:
        """Reasoning models refuse a temperature and max_tokens, and older servers a schema or any format."""
        fields: dict[str, Any] = {} if "temperature" in self._refused else {"temperature": 0}
        if max_tokens:  # many servers know only the older name, and would ignore the newer in silence
            fields["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = max_tokens
        if schema and "json_schema" not in self._refused:
            strict = {"name": "answer", "strict": True, "schema": schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif schema and "json_object" not in self._refused:
            fields["response_format"] = {"type": "json_object"}
        return fields

    def _content(self, body: str) -> str:
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            content, finish = choice["message"].get("content"), str(choice.get("finish_reason"))
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.failure("sent something other than a chat completion", body[:_LONGEST_TEXT]) from None
        text = _encodable(without_reasoning(content)).strip() if isinstance(content, str) else None
        if not text and finish == "length":
            raise self.failure(OUT_OF_TOKENS)
        if finish in _CUT_SHORT and not (finish == "length" and self._cuts_replies):
            raise self.failure(_CUT_SHORT[finish])
        if text is None:
            raise self.failure("sent a reply without text", body[:_LONGEST_TEXT])
        if len(text) > _LONGEST_TEXT:
            raise self.failure(f"sent a reply that exceeds the maximum of {_LONGEST_TEXT:,} characters")
        model = completion.get("model")
        self.revision = (
            redact(_encodable(model[:_LONGEST_TEXT]))[:200] if model and isinstance(model, str) else self.name
        )
        return text


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which can be neither stored nor sent on."""
    return text.encode(errors="replace").decode()


def _describe(field: FieldInfo) -> str:
    """For servers that never show the schema to the model."""
    options = ", ".join(map(json.dumps, get_args(field.annotation)))
    return f"{field.description or ''} ({_PLAIN_TYPES.get(field.annotation) or f'one of {options}'})".lstrip()


def _strict_schema(form: type[Form]) -> dict[str, Any]:
    """Strict servers demand that every field is required, and that none has a default."""
    schema = form.model_json_schema()
    for field in schema["properties"].values():
        field.pop("default", None)
    return {**schema, "required": list(schema["properties"]), "additionalProperties": False}


def _answer_in(reply: str, form: type[Form]) -> Form:
    """The form that the reply fills in. Raises ValueError.

    Servers that ignore the schema let the model think aloud, use a code fence, or quote the material. So the
    answer must begin a line, and no other object in the reply may give a different answer.
    """
    if reply.count("{") > _MOST_BRACES:
        raise ValueError("there is more than one object")
    answers: list[Form] = []
    begins_a_line, end, fault = False, 0, ValueError("there is no JSON object on a line of its own")
    for start in (brace.start() for brace in re.finditer("{", reply)):
        if start < end:  # it is inside the previous object
            continue
        try:
            fields, end = json.JSONDecoder(object_pairs_hook=_each_once).raw_decode(reply, start)
            # The reply was redacted, but JSON's escapes could still spell a key.
            fields = {name: redact(each) if isinstance(each, str) else each for name, each in fields.items()}
            answers.append(form.model_validate_json(json.dumps(fields), strict=True))
            begins_a_line |= reply[:start].rpartition("\n")[2].strip() in ("", "```", "```json")
        except (ValueError, RecursionError) as error:
            fault = error if isinstance(error, ValueError) else ValueError("it is nested too deeply")
    if any(answer != answers[0] for answer in answers):
        raise ValueError("there is more than one answer")
    if not begins_a_line:
        raise fault
    return answers[0]


def _each_once(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(fields)) < len(fields):
        raise ValueError("a field is given twice")
    return dict(fields)


def _refused_feature(status: int, complaint: str, sent: dict[str, Any]) -> str | None:
    if status not in (400, 422, 500):  # some servers report a request that they cannot parse as a 500
        return None
    if "response_format" in sent and any(word in complaint for word in ("response_format", "json_schema")):
        return str(sent["response_format"]["type"])
    if "max_tokens" in sent and "max_tokens" in complaint and "support" in complaint.lower():
        return "max_tokens"  # the name; a value that is too large is another complaint
    return "temperature" if "temperature" in sent and "temperature" in complaint else None
