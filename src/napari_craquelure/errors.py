"""Failures that a conservator can act on. Each message is one or two plain sentences."""


class CraquelureError(Exception):
    """The base of every error that the product raises on purpose."""


class FileError(CraquelureError):
    """A file can't be read or written."""


class RegistrationError(CraquelureError):
    """Two images can't be registered, or not with these settings."""


class Cancelled(CraquelureError):
    """The user stopped the work."""
