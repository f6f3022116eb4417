"""Runs a command for which `prctl(PR_SET_CHILD_SUBREAPER)` fails, by a seccomp filter."""

import ctypes
import errno
import os
import platform
import struct
import sys

PRCTL = {"x86_64": 157, "aarch64": 167}[platform.machine()]
SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS, MODE_FILTER = 22, 36, 38, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL, FIRST_ARGUMENT = 0, 16
FAIL, ALLOW = 0x0005_0000 | errno.EINVAL, 0x7FFF_0000

steps = [
    (LOAD, 0, 0, CALL),
    (JUMP_IF_EQUAL, 0, 3, PRCTL),
    (LOAD, 0, 0, FIRST_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 1, SET_CHILD_SUBREAPER),
    (RETURN, 0, 0, FAIL),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
prctl = ctypes.CDLL(None).prctl
if prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(SET_SECCOMP, MODE_FILTER, program, 0, 0):
    sys.exit("cannot install a seccomp filter")
os.execvp(sys.argv[1], sys.argv[1:])
