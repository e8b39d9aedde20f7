"""Checks the ctypes declarations against xamq.h."""

import ctypes
import re
import subprocess

import pytest

import xamq
from xamq import _errors, _native, _values

PREFIXES = {
    xamq.BodyKind: "MQ_BODY_",
    xamq.Cause: "MQ_CAUSE_",
    xamq.End: "MQ_TM",
    xamq.Mode: "MQ_",
    xamq.Outcome: "MQ_FORCE_",
    xamq.Start: "MQ_TM",
    xamq.XaCode: "MQ_",
    _values.FieldType: "MQ_FIELD_",
}
# Functions that Python does not bind: convenience wrappers, and the XA switch for C transaction
# managers.
UNBOUND = re.compile(r"mq_(connect|send|message_(text|property|field)|field_\w+|switch_\w+)")


@pytest.fixture
def header(repository_root):
    return re.sub("//.*", "", (repository_root / "include/xamq.h").read_text())


def to_snake_case(name):
    return re.sub("(?<=.)([A-Z])", r"_\1", name).lower()


def generate_conditions():
    for enum, prefix in PREFIXES.items():
        for member in enum:
            yield f"{prefix}{member.name.replace('NEW', 'NOFLAGS')} == {member.value}"
    for status, cls in _errors.CLASSES_BY_STATUS.items():
        yield f"MQ_{to_snake_case(cls.__name__).upper().removesuffix('_ERROR')} == {status}"
    for name in ("OK", "TIMEOUT", "XA_RDONLY", "TMONEPHASE"):
        yield f"MQ_{name} == {getattr(_native, name)}"
    for name, struct in vars(_native).items():
        if hasattr(struct, "_fields_"):
            c_name = f"mq_{to_snake_case(name)}"
            yield f"sizeof({c_name}) == {ctypes.sizeof(struct)}"
            for member, kind in struct._fields_:
                yield f"offsetof({c_name}, {member}) == {getattr(struct, member).offset}"
                yield f"sizeof((({c_name} *)0)->{member}) == {ctypes.sizeof(kind)}"


def test_constants_and_struct_layouts_match_header(repository_root):
    asserts = [
        f'_Static_assert({condition}, "{condition}");' for condition in generate_conditions()
    ]
    compiler = ["cc", "-fsyntax-only", "-xc", "-", "-include", repository_root / "include/xamq.h"]
    assert subprocess.run(compiler, input="\n".join(asserts), text=True).returncode == 0


def get_c_type_size(c_type):
    if "*" in c_type or "callback" in c_type:
        return ctypes.sizeof(ctypes.c_void_p)
    name = c_type.split()[0]
    return (
        None
        if name == "void"
        else ctypes.sizeof(getattr(ctypes, re.sub(r"(\d)_t", r"\1", f"c_{name}")))
    )


def test_function_signatures_match_header(header):
    declared = re.findall(r"^(?!typedef)(\w[\w *]*?)(mq_\w+)\(([^)]*)\)", header, re.MULTILINE)
    bound = [entry for entry in declared if not UNBOUND.fullmatch(entry[1])]
    assert len(bound) > 70
    for result, name, parameters in bound:
        function = getattr(_native, name.removeprefix("mq_"), None)
        if name != "mq_version":
            assert function.__name__ == name
            kinds = [function.restype, *function.argtypes]
            expected = [get_c_type_size(c_type) for c_type in [result, *parameters.split(",")]]
            assert [kind and ctypes.sizeof(kind) for kind in kinds] == expected, name
