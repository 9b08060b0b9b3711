"""A system call filter, for what neither namespaces nor Landlock cover."""

import errno
import os
import socket
import stat
import struct

# Each machine maps to its column in the tables below, and to its AUDIT_ARCH value.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
Numbers = tuple[int, int | None]
_ALWAYS: dict[str, Numbers] = {
    # The owner's keyring is inherited across every namespace.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # The operations of io_uring would bypass this filter.
    "io_uring_setup": (425, 425),
    "syslog": (103, 116),
}
_WITHOUT_NAMESPACES: dict[str, Numbers] = {
    "socket": (41, 198),
    # The process group is how the whole tree is found and killed.
    "setpgid": (109, 154),
    "setsid": (112, 157),
    # These reach other programs' shared memory, queues and semaphores.
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    # Landlock lets a file's owner watch it and change its attributes, wherever it is.
    "inotify_add_watch": (254, 27),
    "fanotify_init": (300, 262),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    # These could slow other programs down.
    "setpriority": (141, 140),
    "ioprio_set": (251, 30),
}
# Each is allowed only if the argument at this index is 0, for the caller itself or an open file.
_ONLY_ON_ITSELF = {
    "prlimit64": ((302, 261), 0),
    "sched_setparam": ((142, 118), 0),
    "sched_setscheduler": ((144, 119), 0),
    "sched_setaffinity": ((203, 122), 0),
    "sched_setattr": ((314, 274), 0),
    "utimensat": ((280, 88), 1),
}
# These fail as if the system lacked them, so that programs fall back on other calls.
_UNSUPPORTED = {
    # This call could fill a whole disk between two measurements.
    "fallocate": ((285, 47), errno.EOPNOTSUPP),
    # This call keeps its mode in a struct, which a filter cannot read.
    "openat2": ((437, 437), errno.ENOSYS),
}
# The index is that of the mode. A set-user-ID file is refused, since it would run as the owner.
_WITH_A_MODE = {
    "chmod": ((90, None), 1),
    "fchmod": ((91, 52), 1),
    "fchmodat": ((268, 53), 2),
    "fchmodat2": ((452, 452), 2),
    "creat": ((85, None), 1),
    "mknod": ((133, None), 1),
    "mknodat": ((259, 33), 2),
}
# These take a mode too, but only if the argument before it has a flag that creates a file.
_OPENING = {"open": ((2, None), 2), "openat": ((257, 56), 3)}
_MAKES_A_FILE = 0o100 | 0o20000000  # O_CREAT, and O_TMPFILE's own bit
_IOCTL, _SOCKETPAIR = (16, 29), (53, 199)
_REFUSED_IOCTLS = {
    # These two inject input into a terminal.
    "TIOCSTI": 0x5412,
    "TIOCLINUX": 0x541C,
    # These are older forms of `fallocate`.
    "FS_IOC_RESVSP": 0x40305828,
    "FS_IOC_RESVSP64": 0x4030582A,
    "FS_IOC_ZERO_RANGE": 0x40305839,
}
_X32_CALLS = 0x40000000

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ERRNO = 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
# A BPF instruction has a code, how many to skip if true and if false, and a constant.
Instruction = tuple[int, int, int, int]
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE = (_RETURN, 0, 0, _ERRNO | errno.EPERM)


def program(*, has_namespaces: bool, is_pinned: bool = False) -> bytes:
    """Return the compiled filter, which is empty on an architecture that is not listed here."""
    if os.uname().machine not in _MACHINES or struct.calcsize("P") != 8:
        return b""
    column, architecture = _MACHINES[os.uname().machine]
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _REFUSE]
    code += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32_CALLS), _REFUSE]
    for numbers in (_ALWAYS if has_namespaces else _ALWAYS | _WITHOUT_NAMESPACES).values():
        code += _on(numbers[column], _REFUSE)
    for numbers, error in _UNSUPPORTED.values():
        code += _on(numbers[column], (_RETURN, 0, 0, _ERRNO | error))
    for numbers, index in _WITH_A_MODE.values():
        code += _on(numbers[column], *_unless_set_user_id(index))
    for numbers, index in _OPENING.values():
        making = [_argument(index - 1), (_IF_ANY_BIT, 1, 0, _MAKES_A_FILE), _ALLOW]
        code += _on(numbers[column], *making, *_unless_set_user_id(index))
    refusals = [each for request in _REFUSED_IOCTLS.values() for each in _on(request, _REFUSE)]
    code += _on(_IOCTL[column], _argument(1), *refusals, _ALLOW)
    if is_pinned:
        code += _on(_ONLY_ON_ITSELF["sched_setaffinity"][0][column], _REFUSE)
    if not has_namespaces:
        for numbers, index in _ONLY_ON_ITSELF.values():
            upper_half = [_argument(index, 4), *_on(0, _ALLOW)]
            code += _on(numbers[column], _argument(index), *_on(0, *upper_half), _REFUSE)
        # Only stream pairs are allowed, since one of a datagram pair can still send to any path.
        streams = [*_on(socket.SOCK_STREAM, _ALLOW), *_on(socket.SOCK_SEQPACKET, _ALLOW)]
        code += _on(_SOCKETPAIR[column], _argument(1), (_AND, 0, 0, 0xF), *streams, _REFUSE)
    return b"".join(struct.pack("HBBI", *each) for each in [*code, _ALLOW])


def _on(value: int | None, *then: Instruction) -> list[Instruction]:
    return [] if value is None else [(_IF_EQUAL, 0, len(then), value), *then]


def _unless_set_user_id(index: int) -> list[Instruction]:
    return [_argument(index), (_IF_ANY_BIT, 0, 1, stat.S_ISUID), _REFUSE, _ALLOW]


def _argument(index: int, offset: int = 0) -> Instruction:
    return (_LOAD, 0, 0, _ARGUMENTS + 8 * index + offset)
