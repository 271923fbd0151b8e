"""Splitting a review into words, in any script."""

import functools
import html
import re
import unicodedata

from jaxrec.schema.tags import fold

# Reviews scraped from a page keep their tags, and some keep their line breaks as a literal \n.
_MARKUP = re.compile(r"</?(?:br|p|div|span|a|b|i|u|em|strong|ul|ol|li)\b[^<>]{0,500}>|\\n", re.I)
# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)"
)


def tokenize(text: str) -> list[str]:
    """The words of a review. A script without spaces gives its characters and their pairs.

    >>> tokenize("Am&eacute;lie:<br />a CAFÉ, 映画")
    ['amelie', 'a', 'cafe', '映', '画', '映画']
    """
    text = fold(_MARKUP.sub(" ", html.unescape(text)))
    if text.isascii():
        return re.findall("[a-z0-9]+", text)
    tokens = []
    for word in _word_pattern().findall(text.replace("_", " ")):
        for number, run in enumerate(_UNSPACED.split(word)):
            if number % 2:
                tokens += [*run, *(run[start : start + 2] for start in range(len(run) - 1))]
            elif run:
                tokens.append(run)
    return tokens


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, and would cut Hindi or Tamil words at every vowel.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*")
