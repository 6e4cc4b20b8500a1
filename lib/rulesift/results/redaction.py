"""Keeping credentials out of what is stored or printed."""

import re

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://\S+")
# Azure writes a container's name where others write a user's. A secret key may hold slashes.
_USER = re.compile(r"^(?!(?:abfs|wasb)s?://[^:/]*@)([^/]+//)(?:[^/:@]*:(?!\d+/)[^@]*|[^/@]+)(?:@[^/@]*)*@")
_SECRET_PARAMETER = re.compile(
    r"([?&;][\w.-]*(?:auth|credential|key|pass|pwd|secret|sig|token)[\w.-]*=)[^&;]*", re.IGNORECASE
)


def redact(text: str) -> str:
    """The text, with the user, the password and secret parameters of each URI in it masked."""
    return _URI.sub(lambda uri: _USER.sub(r"\1***@", _SECRET_PARAMETER.sub(r"\1***", uri[0])), text)
