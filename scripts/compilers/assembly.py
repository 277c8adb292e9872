"""Reading what the GPUs' compilers print of a kernel."""

import re
from typing import NamedTuple


class Figures(NamedTuple):
    builds: bool
    uses_private_memory: bool = False
    multiply_adds: int = 0
    """In the inner loop that has the most. A packed one or a dot product counts once."""
    instructions: int = 0
    """In that loop."""

    @property
    def share(self):
        return self.multiply_adds / self.instructions if self.instructions else None


class Syntax(NamedTuple):
    """Patterns for one compiler's output."""

    code: str
    """Its group is the kernel's final code."""
    private_memory: str
    instruction: str
    multiply_add: str
    branch: str
    """Its group is a label, or else how many instructions after the next one the target lies."""


_AMD_INSTRUCTION, _AMD_BRANCH = r"\t[a-z]+_", r"s_c?branch\w* (\S+)"
_AMD_MULTIPLY_ADD = r"v_(pk_|dual_)?(fmac?|ma[cd])_(f\d\d|mix)|v_dot"
_MALI_PRIVATE = r"\.force|\.tl\b|tls_ptr|thread_local_pointer"
SYNTAXES = {
    "valhall": Syntax(
        r".*\n\}[^\n]*\n(.*)\nMESA_SHADER_KERNEL shader: \d+ instrs",
        _MALI_PRIVATE,
        r" +[A-Z]",
        r"\b(FMA|IDP\w*)\.",
        r"BRANCHZ.* offset:(-?\d+)",
    ),
    "bifrost": Syntax(
        r".*\n(clause_0:.*)\nMESA_SHADER_KERNEL shader: \d+ instrs",
        _MALI_PRIVATE,
        r" +[*+](?!NOP)",
        r"\b(FMA|IDP\w*)\.",
        r"(?:BRANCH|JUMP).* (clause_\d+)",
    ),
    "freedreno": Syntax(
        r".*Native code[^\n]*\n(.*)\n; CL: outputs",
        r"\b(stp|ldp)\.",
        r"[a-z(]",
        r"\b(mad\.f|dp4acc)",
        r"\b(?:br\w*|jump)\b.*#(l\d+)",
    ),
    "radeonsi": Syntax(
        r".*disassembly:\n(.*)\*\*\* SHADER STATS",
        r"Scratch: [1-9]",
        _AMD_INSTRUCTION,
        _AMD_MULTIPLY_ADD,
        _AMD_BRANCH,
    ),
    "rocm": Syntax(
        r"(.*?)\n\.Lfunc_end0",
        # The first figure is the kernel's, and any other is of a copy that nothing calls.
        r"(?s)\A(?:(?!; ScratchSize).)*; ScratchSize: [1-9]",
        _AMD_INSTRUCTION,
        _AMD_MULTIPLY_ADD,
        _AMD_BRANCH,
    ),
    "intel": Syntax(
        r".*?\n(L0:.*)",
        r"(spill|private)_size: +[1-9]|type: +scratch",
        r"(\(\S+\))? +[a-z]",
        r"\bmad .*:h?f\b|\bdp4a ",
        r"\b(?:while|jmpi|goto)\b.* (L\d+)",
    ),
}


def figures(compiler, output):
    """Of one kernel. Raises ValueError for output of an unknown form, lest it pass for clean."""
    if re.search(r"(?m)^FAILED$", output):
        return Figures(builds=False)
    syntax, output = SYNTAXES[compiler], output.replace("MESA: info: ", "")
    if not (code := re.match(syntax.code, output, re.DOTALL)):
        raise ValueError(f"there is no code in what {compiler} printed:\n{output[-1000:]}")
    is_private = bool(re.search(syntax.private_memory, output))
    return Figures(True, is_private, *_inner_loop(syntax, code[1].splitlines()))


def _inner_loop(syntax, lines):
    """Its multiply-adds and its instructions."""
    labels, ends, is_multiply_add = {}, {}, []
    for line in lines:
        if label := re.match(r"([\w.]+):", line):
            labels[label[1]] = len(is_multiply_add)
        elif re.match(syntax.instruction, line):
            # Adreno repeats an instruction, or waits after it, by a prefix.
            repeats, waits = (
                sum(map(int, re.findall(rf"\({x}(\d)\)", line))) for x in ("rpt", "nop")
            )
            is_multiply_add += [bool(re.search(syntax.multiply_add, line))] * (1 + repeats)
            is_multiply_add += [False] * waits
            if branch := re.search(syntax.branch, line):
                here, target = len(is_multiply_add), branch[1]
                start = here + int(target) if target[0] == "-" else labels.get(target)
                if start is not None:
                    ends[start] = here
    loops = [(start, end) for start, end in ends.items() if any(is_multiply_add[start:end])]
    inner = [(a, b) for a, b in loops if not any(a < c and d <= b for c, d in loops)]
    return max(((sum(is_multiply_add[a:b]), b - a) for a, b in inner), default=(0, 0))
