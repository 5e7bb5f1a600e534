"""Errors whose message is written for the user, and is shown without a traceback."""


class InputError(ValueError):
    """The job cannot be done with these inputs or options."""


class ScanError(ValueError):
    """One scan cannot be read or measured. The others go on."""
