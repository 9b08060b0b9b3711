"""Finds the commands that one command starts: behind `env`, `sudo`, `find -exec`, `sh -c`."""

import re
from collections.abc import Iterator
from itertools import takewhile

#: A simple command, without its quotes. A word that is only known when it runs is `COMPUTED`.
Words = tuple[str, ...]
COMPUTED = "\0"

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"}
# Each wrapper maps to its short and long options that take a value, and its count of operands.
_WRAPPERS: dict[str, tuple[str, str, int]] = {
    "builtin": ("", "", 0),
    "busybox": ("", "", 0),
    "command": ("", "", 0),
    "coproc": ("", "", 0),
    "doas": ("uC", "", 0),
    "env": ("uCa", "unset chdir argv0", 0),
    "exec": ("a", "", 0),
    "flock": ("wE", "timeout conflict-exit-code", 1),
    "ionice": ("cn", "class classdata", 0),
    "nice": ("n", "adjustment", 0),
    "nohup": ("", "", 0),
    "setsid": ("", "", 0),
    "stdbuf": ("ioe", "input output error", 0),
    "sudo": ("ugCDhpRrTtU", "user group chdir host prompt role type other-user", 0),
    "time": ("fo", "format output", 0),
    "timeout": ("sk", "signal kill-after", 1),
    "watch": ("n", "interval", 0),
    "xargs": ("adEILnPs", "arg-file delimiter max-args max-procs max-chars", 0),
}


class Unreadable(Exception):
    """The text does not show what would run. The message says why."""


def inner_commands(words: Words) -> Iterator[Words | str]:
    """Yield each command that `words` starts, as words or as shell text that is still to parse."""
    program, rest = words[0], words[1:]
    if program == "eval":
        raise Unreadable("it uses eval")
    if program in ("source", ".") and rest[:1] in ((COMPUTED,), ("/dev/stdin",)):
        raise Unreadable("it runs text that is made as it runs")
    if program in SHELLS:
        yield from _shell_text(rest)
    elif program == "trap" and rest:
        yield rest[0]
    elif program == "find":
        for index, word in enumerate(rest):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield tuple(takewhile(lambda each: each not in (";", "+"), rest[index + 1 :]))
    elif program == "env" and any(re.match(r"-[iv0]*S|--split", each) for each in rest[:3]):
        raise Unreadable("env splits a string into a command")
    elif program in _WRAPPERS and not (program == "command" and rest[:1] in (("-v",), ("-V",))):
        inner = _after_options(rest, *_WRAPPERS[program])
        if program == "watch" or inner[:1] == ("-c",):
            yield " ".join(inner[program != "watch" :])
        else:
            yield (*inner, COMPUTED) if inner and program == "xargs" else inner


def _after_options(words: Words, short: str, long: str, operands: int) -> Words:
    index = 0
    while index < len(words) and re.match(r"-|\w+=", word := words[index]):
        if word.startswith("--"):
            takes_value = word[2:] in long.split()
        else:
            valued = [at for at, letter in enumerate(word) if letter in short]
            takes_value = word[0] == "-" and valued[:1] == [len(word) - 1]
        index += 1 + takes_value
    return words[index + operands :]


def _shell_text(words: Words) -> Iterator[str]:
    if words[:1] in (("--version",), ("--help",)):
        return
    operands = _after_options(words, "oO", "rcfile init-file", 0)
    options = words[: len(words) - len(operands)]
    letters = "".join(each for each in options if not each.startswith("--"))
    if "c" in letters and operands:
        yield operands[0]
    elif "s" in letters or not operands or operands[0] in (COMPUTED, "/dev/stdin"):
        raise Unreadable("it feeds text to a shell")
