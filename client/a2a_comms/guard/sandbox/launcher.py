"""The first program in a sandbox. It drops its privileges, and then executes the command.

It hands the broker its view of the file system, and listening sockets on its private loopback.
So the broker accepts a run's connections itself, and nothing of the guard stays inside.

It imports little, since every reply waits for it. Its arguments are the descriptor of its channel
to the broker, and the number of ports to open.
"""

import _socket
import ctypes
import marshal
import os
import resource
import sys

_LANDLOCK_RESTRICT_SELF = 446
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 22, 2, 24, 38
_CAPABILITY_VERSION_3 = 0x20080522
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _send_descriptors(channel: _socket.socket, ports: int) -> None:
    listeners = [_socket.socket() for _ in range(ports)]
    for listener in listeners:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
    descriptors = [os.open("/", os.O_PATH), *(each.fileno() for each in listeners)]
    packed = b"".join(each.to_bytes(4, sys.byteorder) for each in descriptors)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])


def _receive(channel: _socket.socket) -> tuple[bytes, list[int]]:
    size, extras, _, _ = channel.recvmsg(4, _socket.CMSG_SPACE(16), _socket.MSG_CMSG_CLOEXEC)
    if not extras:
        os._exit(1)
    settings = channel.recv(int.from_bytes(size), _socket.MSG_WAITALL)
    return settings, list(memoryview(extras[0][2]).cast("i"))


def _start_reaper(channel: _socket.socket) -> None:
    """Fork a process that kills the group if the broker dies, as a PID namespace would."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    if not os.fork():
        os.closerange(0, channel.fileno())
        os.closerange(channel.fileno() + 1, 1024)
        try:
            channel.recv(1)
        finally:
            os.killpg(os.getpgrp(), _SIGKILL)
    os._exit(0)


def _restrict(libc: ctypes.CDLL, rulesets: list[int], seccomp: bytes) -> None:
    def require(result: int) -> None:
        if result:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    word = ctypes.c_ulong
    require(libc.prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)))
    # The kernel refuses the first number past its last capability. It refuses all of them to an
    # ordinary user outside a user namespace, who can gain none after the call above.
    capability = 0
    while not libc.prctl(_PR_CAPBSET_DROP, word(capability), word(0), word(0), word(0)):
        capability += 1
    header, nothing = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    require(libc.capset(header, nothing))
    for ruleset in rulesets:
        require(libc.syscall(word(_LANDLOCK_RESTRICT_SELF), word(ruleset), word(0)))
    if seccomp:
        program = ctypes.byref(_Filter(len(seccomp) // 8, seccomp))
        require(libc.prctl(_PR_SET_SECCOMP, word(_SECCOMP_MODE_FILTER), program))


def main() -> None:
    channel = _socket.socket(fileno=int(sys.argv[1]))
    os.set_inheritable(channel.fileno(), False)
    _send_descriptors(channel, int(sys.argv[2]))
    packed, descriptors = _receive(channel)
    settings = marshal.loads(packed)  # noqa: S302 (it comes from the broker)
    if settings["reaper"]:
        _start_reaper(channel)
    for number in range(3):
        os.dup2(descriptors[number], number)
    libc = ctypes.CDLL(None, use_errno=True)
    for ignored_by_python in (_SIGPIPE, _SIGXFSZ):
        libc.signal(ignored_by_python, None)
    command = settings["command"]
    try:
        os.chdir(settings["folder"])
        for kind, most in settings["limits"].items():
            _, hard = resource.getrlimit(kind)
            most = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.setrlimit(kind, (most, most))
        if settings["locked"]:
            _restrict(libc, descriptors[3:], settings["seccomp"])
        os.execve(command[0], command, settings["environment"])  # noqa: S606
    except OSError as error:
        os.write(2, os.fsencode(f"Cannot start {command[0]}: {error.strerror}.\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    main()
