"""The choices that users have. Asking loads no heavy library."""

from typing import Literal

Method = Literal["automatic", "same object", "related work", "global"]
