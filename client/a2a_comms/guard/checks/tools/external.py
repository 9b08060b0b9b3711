"""Recognises commands and tools that act on the outside world in ways that cannot be undone."""

import re
from collections.abc import Sequence
from itertools import pairwise

_PUSH, _PUBLISH, _POST = "pushes to a remote", "publishes a package", "posts on a service"
_MAIL, _REMOTE, _UPLOAD = "sends mail", "reaches another machine", "uploads data"

_PROGRAMS = {
    **dict.fromkeys(["mail", "mailx", "sendmail", "mutt", "neomutt", "msmtp", "swaks"], _MAIL),
    **dict.fromkeys(["ssh", "scp", "sftp", "mosh", "autossh", "sshpass", "ssh-copy-id"], _REMOTE),
    **dict.fromkeys(["ftp", "lftp", "telnet", "nc", "ncat", "netcat", "socat"], _REMOTE),
}
_SUBCOMMANDS = {
    "git": {"push": _PUSH, "send-pack": _PUSH, "send-email": _MAIL},
    "hg": {"push": _PUSH},
    "svn": {"commit": _PUSH, "ci": _PUSH},
    "twine": {"upload": _PUBLISH},
    **{
        name: dict.fromkeys(["publish", "unpublish"], _PUBLISH)
        for name in ("npm", "pnpm", "yarn", "bun", "cargo", "uv", "poetry", "flit", "hatch", "pdm")
    },
    **{name: {"push": _PUBLISH} for name in ("docker", "podman", "helm", "gem", "nuget")},
    "mvn": {"deploy": _PUBLISH},
}
# These words are skipped to find the real subcommand, as in `git lfs push`.
_GROUPS = {"subtree", "lfs", "image", "manifest", "compose", "npm"}
_TAKES_A_VALUE = {
    *("-C", "-c", "-R", "-H", "--git-dir", "--work-tree", "--namespace", "--repo", "--prefix"),
    *("--registry", "--context", "--config", "--directory", "--project", "--filter", "--profile"),
}
_RUNNERS = {"npx", "uvx", "bunx"}
_FORGE_WRITES = {
    *("create", "new", "comment", "note", "edit", "update", "close", "reopen", "merge", "review"),
    *("approve", "delete", "upload", "fork", "transfer", "set", "add", "run", "ready", "rename"),
}
_WRITING_METHODS = {"POST", "PUT", "PATCH", "DELETE"}
_CURL_BODY = re.compile(r"--(data|form|json|upload-file).*|-[sSLkvfigGnN#46]*[dFT].*", re.DOTALL)
_WGET_BODY = re.compile(r"--(post|body)-(data|file).*", re.DOTALL)
_FORGE_BODY = re.compile(r"-[fF].*|--(field|raw-field|input).*", re.DOTALL)
_METHOD = re.compile(r"(?:-[a-zA-WYZ]*X|--request=?|--method=?)(\w*)")
_REMOTE_PATH = re.compile(r"[\w.@-]+:")
_TOOL_VERBS = {"send", "post", "publish", "push", "upload", "tweet", "reply", "forward", "share"}
_TOOL_MAKES = {"create", "add", "open", "merge", "submit", "write", "update"}
_TOOL_THINGS = {"issue", "comment", "pull", "pr", "release", "gist", "review", "message", "ticket"}
_TOOL_READS = {"get", "list", "read", "search", "fetch", "view", "find"}


def external_command(words: Sequence[str]) -> str | None:
    """Return what a simple command, given as unquoted words, does to the outside world, or None."""
    program, *rest = words or [""]
    if program.startswith("python") and rest[:1] == ["-m"]:
        program, *rest = rest[1:] or [""]
    elif program in _RUNNERS:
        program, *rest = _operands(rest) or [""]
    operands = _operands(rest)
    match program:
        case "curl" | "wget":
            body = _CURL_BODY if program == "curl" else _WGET_BODY
            return _UPLOAD if _sends(rest, body) else None
        case "http" | "https" | "xh":
            has_fields = any(re.match(r"[\w-]*(:?=[^=]|@)", word) for word in operands[1:])
            writes = _WRITING_METHODS.intersection(map(str.upper, operands[:1]))
            return _UPLOAD if has_fields or writes else None
        case "gh" | "glab":
            if operands[:1] == ["api"]:
                return _POST if _sends(rest, _FORGE_BODY) else None
            return _POST if _FORGE_WRITES.intersection(operands[1:2]) else None
        case "rsync" | "rclone":
            return _REMOTE if any(map(_REMOTE_PATH.match, operands)) else None
        case "aws" | "gsutil" | "gcloud":
            copies = {"cp", "mv", "sync", "rsync"}.intersection(operands)
            return _UPLOAD if copies and operands[-1].startswith(("s3://", "gs://")) else None
    subcommand = next((word for word in operands if word not in _GROUPS), "")
    return _PROGRAMS.get(program) or _SUBCOMMANDS.get(program, {}).get(subcommand)


def external_tool(name: str) -> str | None:
    """Guess from a name such as `mcp__tracker__create_issue` what a tool does outside, or None."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition("__")[2])
    parts = set(re.split(r"[^a-z]+", spaced.lower()))
    if parts & _TOOL_READS:
        return None
    return _POST if parts & _TOOL_VERBS or (parts & _TOOL_MAKES and parts & _TOOL_THINGS) else None


def _operands(words: list[str]) -> list[str]:
    return [
        word
        for before, word in pairwise(["", *words])
        if not word.startswith(("-", "+")) and before not in _TAKES_A_VALUE
    ]


def _sends(words: list[str], body: re.Pattern[str]) -> bool:
    for word, after in pairwise([*words, ""]):
        method = _METHOD.fullmatch(word)
        if body.fullmatch(word) or (method and (method[1] or after).upper() in _WRITING_METHODS):
            return True
    return False
