"""``jit``: replay a function's commands wherever that is known to give the values that its body would.

A ``function`` decides for each call whether to replay, record or just run the body. A ``recording`` runs the body once while
it is watched:

- ``state`` is a ``walk`` over the ``namespaces`` and objects that the body can reach. It notes their ``places``, and writes guards
  that tell whether they are still the same;
- ``stand_ins`` take the place of numbers and host arrays that change, and note on a ``tape`` what is done with them;
- ``patches`` let those through functions that would lose them, and watch pools and events;
- ``withdrawal`` takes them out again of a body that has effects;
- the ``observer`` sees which code runs, and whether it has effects that a replay would skip;
- a native ``step`` has the OpenCL commands, and ``results`` describes what was returned.

Recordings that agree make a ``variant``. Its guards, its tape and its results become the ``source`` of one Python function,
which is all that a replayed call runs. A ``refusal`` says why a call cannot be replayed.
"""

from .function import JitFunction, jit

__all__ = ["JitFunction", "jit"]
