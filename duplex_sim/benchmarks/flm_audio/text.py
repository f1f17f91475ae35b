"""What counts as a token, and as a right answer, in each part."""

import re
import string
import unicodedata
from typing import Literal

from duplex_sim.benchmarks.text import normalise_english

Language = Literal["en", "zh"]

_WIDE_PUNCTUATION = (
    "＂＃＄％＆＇（）＊＋，－／：；＜＝＞＠［＼］＾＿｀｛｜｝～｟｠｢｣､\u3000、〃〈〉《》「」"  # noqa: RUF001
    "『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿–—‘’‛“”„‟…‧﹏﹑﹔·．！？｡。"  # noqa: RUF001
)
_SEED_DELETES = str.maketrans("", "", string.punctuation.replace("'", "") + _WIDE_PUNCTUATION)
_HAN = re.compile("[\u3400-\u9fff]")
_ARTICLES = ("a", "an", "the")


def language_of(text: str) -> Language:
    return "zh" if _HAN.search(text) else "en"


def seed_tokens(text: str, language: Language) -> list[str]:
    """Punctuation leaves no space behind, and Latin letters in Mandarin keep their case."""
    bare = unicodedata.normalize("NFC", text).translate(_SEED_DELETES)
    return bare.lower().split() if language == "en" else list("".join(bare.split()))


def recognition_tokens(text: str, language: Language) -> list[str]:
    if language == "en":
        return normalise_english(text.replace("\u2019", "'")).split()
    return [character for character in unicodedata.normalize("NFKC", text).lower() if character.isalnum()]


def is_exact(answer: str, response: str) -> bool:
    return _words(answer) == _words(response)


def is_contained(answer: str, response: str) -> bool:
    """As whole words, so that "ten" is not found in "often"."""
    return f" {' '.join(_words(answer))} " in f" {' '.join(_words(response, keep_article=True))} "


def _words(text: str, keep_article: bool = False) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", plain)
    words = re.findall(rf"\d+\.\d+|{_HAN.pattern}|(?:(?!{_HAN.pattern})[^\W_])+", plain)
    # Only a leading article goes: "vitamin A" needs its last word.
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES and not keep_article else words
