"""Parses a shell command line into its commands and paths, without running any of it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from a2a_comms.guard.checks.tools.wrappers import COMPUTED, Unreadable, Words, inner_commands

_BASH = Language(tree_sitter_bash.language())
_MAX_CHARACTERS = 128 * 1024
_MAX_DEPTH = 12
_WRITE_ALL = {"tee", "rm", "mv", "truncate", "touch", "chmod", "chown", "shred", "unlink"}
_WRITE_LAST = {"cp", "install", "ln", "rsync"}
_A2A_SAVES_IN = {"-o", "--out", "--output"}


class Script(NamedTuple):
    #: Every simple command, including wrappers and what they wrap, without the program's folder.
    commands: list[Words]
    #: Each word that may be a path, and whether it is written to.
    paths: list[tuple[str, bool]]
    #: The reasons why parts of the script cannot be analysed.
    unreadable: list[str]


@lru_cache(maxsize=8)
def parse(text: str) -> Script:
    reader = _Reader()
    if len(text) > _MAX_CHARACTERS:
        reader.script.unreadable.append("it is too long")
    else:
        reader.read(text, 0)
    return reader.script


class _Reader:
    def __init__(self) -> None:
        self.script = Script([], [], [])
        self._folder = ""

    def read(self, text: str, depth: int) -> None:
        if COMPUTED in text:
            self.script.unreadable.append("it runs text that is made as it runs")
            return
        # The shell joins continued lines even inside a word, where the grammar would split it.
        joined = re.sub(r"(?<=\w)\\\n(?=\w)", "", text)
        root = Parser(_BASH).parse(joined.encode(errors="replace")).root_node
        if root.has_error:
            self.script.unreadable.append("it does not parse")
        waiting: list[tuple[Node, list[Node]]] = [(root, [])]
        while waiting:
            node, more = waiting.pop()
            if node.type == "command" and (name := node.child_by_field_name("name")):
                words = [name, *node.children_by_field_name("argument"), *more]
                self._add(tuple(map(_literal, words)), depth)
            elif node.type == "file_redirect":
                self._redirect(node)
            elif node.type == "heredoc_redirect":
                self._backquotes(node, depth)
            waiting += reversed(list(_children(node, more)))

    def _add(self, words: Words, depth: int) -> None:
        if not words:
            return
        if words[0] == COMPUTED or re.search(r"[*?{]|\[.", words[0]):
            self.script.unreadable.append("a command's name is computed")
        words = (words[0].rpartition("/")[2], *words[1:])
        self.script.commands.append(words)
        self._note_paths(words)
        # On a disk that ignores case, `RM` finds the program `rm`.
        if (lowered := words[0].lower()) != words[0]:
            self._add((lowered, *words[1:]), depth)
        try:
            for inner in inner_commands(words):
                if depth == _MAX_DEPTH or len(self.script.commands) > 5000:
                    raise Unreadable("it is nested too deeply")
                if isinstance(inner, str):
                    self.read(inner, depth + 1)
                else:
                    self._add(inner, depth + 1)
        except Unreadable as why:
            self.script.unreadable.append(str(why))

    def _note_paths(self, words: Words) -> None:
        program, rest = words[0], words[1:]
        in_place = program == "sed" and any(re.match(r"-\w*i|--in-place", each) for each in rest)
        for index, word in enumerate(rest, 1):
            writes = in_place or program in _WRITE_ALL or (program == "dd" and word[:3] == "of=")
            writes = writes or (program in _WRITE_LAST and index == len(rest))
            options = {words[index - 1], word.partition("=")[0]}
            writes = writes or (program == "a2a" and not options.isdisjoint(_A2A_SAVES_IN))
            if not (path := re.sub(r"^(-{0,2}[\w-]+=)?@?", "", word)).startswith("-"):
                self._note_path(path, writes)
        if program in ("cd", "pushd") and COMPUTED not in rest:
            self._folder = self._from_folder(rest[-1] if rest else "~")[:4096]

    def _note_path(self, word: str, writes: bool) -> None:
        if word and word != COMPUTED and len(word) < 4096 and "\n" not in word:
            self.script.paths.append((self._from_folder(word), writes))

    def _from_folder(self, word: str) -> str:
        return word if word.startswith(("/", "~")) or not self._folder else f"{self._folder}/{word}"

    def _redirect(self, node: Node) -> None:
        target = node.child_by_field_name("destination")
        if target and target.type != "number":
            self._note_path(_literal(target), any(">" in each.type for each in node.children))

    def _backquotes(self, node: Node, depth: int) -> None:
        """Parse backquotes in a here-document, which the shell runs but the grammar skips."""
        parts = {each.type: _text(each) for each in node.children}
        if not re.search(r"""['"\\]""", parts.get("heredoc_start", "")) and depth < _MAX_DEPTH:
            for inner in re.findall(r"(?<!\\)`([^`]*)`", parts.get("heredoc_body", "")):
                self.read(inner, depth + 1)


def _children(node: Node, more: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Pair each child with the arguments that follow a redirection, which the grammar misplaces."""
    children, target = node.named_children, None
    if node.type == "redirected_statement":
        redirects = node.children_by_field_name("redirect")
        more = [word for r in redirects for word in r.children_by_field_name("destination")[1:]]
        target = node.child_by_field_name("body")
    elif node.type in ("list", "pipeline", "negated_command"):
        target = children[-1] if children else None
    return ((each, more if each == target else []) for each in children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _literal(node: Node) -> str:
    text = _text(node)
    match node.type:
        case "word" | "number":
            return re.sub(r"(?s)\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string" if "\\" not in text:
            return text[2:-1]
        case "simple_expansion" | "expansion" if text in ("$HOME", "${HOME}"):
            return "~"
        case "string" if all(_is_plain(each) for each in node.named_children):
            inner = re.sub(r"^\$(HOME\b|\{HOME\})", "~", text[1:-1])
            return re.sub(r'\\([$`"\\])', r"\1", inner)
        case "command_name" | "concatenation":
            parts = [_literal(each) for each in node.children]
            return COMPUTED if COMPUTED in parts else "".join(parts)
    return COMPUTED


def _is_plain(node: Node) -> bool:
    return node.type == "string_content" or _text(node) in ("$HOME", "${HOME}")
