"""Checks the regular expressions that define entities."""

import re2

from nlu_data.excerpts import excerpt


def pattern_problem(pattern: str) -> str | None:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        return (
            f"the pattern '{excerpt(pattern, 60)}' is not valid in RE2 ({excerpt(cause, 80)}), "
            "which has no lookaround or backreferences"
        )
    return None
