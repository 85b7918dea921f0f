"""What a frame is calling at this moment. No hook tells that of a type or an extension's function, so its bytecode must."""

from __future__ import annotations

import dis
import functools
from types import CodeType, FrameType
from typing import Any, NamedTuple

_CALLS = {"CALL", "CALL_FUNCTION", "CALL_METHOD", "CALL_KW", "CALL_FUNCTION_KW"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}


class _Call(NamedTuple):
    #: A variable, and then attributes.
    callee: tuple[str, ...]
    is_global: bool
    last_argument: dis.Instruction


def callee(frame: FrameType) -> Any:
    """Return what is being called, or None if that is not a plain name with attributes."""
    call = _call_at(frame.f_code, frame.f_lasti)
    if call is None:
        return None
    try:
        found = _variable(frame, call.callee[0], call.is_global)
        return functools.reduce(getattr, call.callee[1:], found)
    except (KeyError, AttributeError):
        return None


def may_be_last_argument(frame: FrameType, value: object) -> bool:
    """Tell whether a value may be the call's last argument itself, and not an element of that."""
    call = _call_at(frame.f_code, frame.f_lasti)
    if call is None or call.last_argument.opname.startswith(("BUILD_", "LIST_", "END_FOR", "STORE_")):
        return False
    if name := _loaded_variable(call.last_argument):
        return _variable(frame, name, call.last_argument.opname == "LOAD_GLOBAL") is value
    return True


def _variable(frame: FrameType, name: str, is_global: bool) -> Any:
    scopes = [frame.f_globals, frame.f_builtins] if is_global else [frame.f_locals, frame.f_globals]
    return scopes[0][name] if name in scopes[0] else scopes[1][name]


def _loaded_variable(instruction: dis.Instruction) -> str | None:
    """Return the variable that it loads last. Newer Pythons join two loads into one instruction."""
    if not any(name in instruction.opname for name in ("LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "LOAD_NAME")):
        return None
    return str(instruction.argval[-1] if isinstance(instruction.argval, tuple) else instruction.argval)


@functools.lru_cache(maxsize=1024)
def _call_at(code: CodeType, offset: int) -> _Call | None:
    instructions = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
    at = max(index for index, it in enumerate(instructions) if it.offset <= offset)
    # Python 3.11 makes a call in two instructions, and either may do the work.
    at += instructions[at].opname == "PRECALL"
    call = instructions[at]
    if call.opname not in _CALLS or not call.arg:
        return None
    before = instructions[: at - (instructions[at - 1].opname == "PRECALL")]
    last_argument, arguments = before[-1], call.arg + call.opname.endswith("_KW")
    while arguments > 0 and before:
        instruction = before.pop()
        if instruction.is_jump_target or "JUMP" in instruction.opname:
            return None
        arguments -= dis.stack_effect(instruction.opcode, instruction.arg)
    attributes: list[str] = []
    for instruction in reversed(before if arguments == 0 else []):
        if name := _loaded_variable(instruction):
            return _Call(
                (name, *reversed(attributes)), instruction.opname == "LOAD_GLOBAL", last_argument
            )
        if instruction.is_jump_target or instruction.opname not in {*_ATTRIBUTES, "PUSH_NULL"}:
            break
        attributes += [instruction.argval] * (instruction.opname in _ATTRIBUTES)
    return None
