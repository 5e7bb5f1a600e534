"""Errors whose message is written for the user, and is shown without a traceback."""


class InputError(ValueError):
    """The job cannot be done with these inputs or options."""


class ScanError(ValueError):
    """One scan cannot be read or measured. The others go on."""


def require_at_least(options: object, **least: float) -> None:
    """Raise InputError for the first of these options that is set, and is too small."""
    for name, limit in least.items():
        if (value := getattr(options, name)) is not None and not value >= limit:
            raise InputError(f"--{name.replace('_', '-')} must be at least {limit}, not {value}")
