"""Makes a failing case as small as it can be while it still fails."""

import ast
import copy
import warnings
from dataclasses import replace

from property.generator import is_valid


def _expression_parts(node):
    """What could stand in for `node`: each expression within it, then a number."""
    if isinstance(node, ast.Name | ast.Constant | ast.Lambda | ast.Attribute):
        return []
    inner = [part for part in ast.walk(node) if isinstance(part, ast.expr)][1:]
    values = ast.Name | ast.Call | ast.BinOp | ast.Subscript | ast.Compare
    return [part for part in inner if isinstance(part, values)][:8] + [ast.Constant(1)]


def _is_target(node):
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _replacements(tree):
    """Each node, largest first, with the nodes that might replace it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            yield node, []
        if isinstance(node, ast.For | ast.With):
            yield node, node.body
        if isinstance(node, ast.expr) and not _is_target(node):
            yield from ((node, part) for part in _expression_parts(node))


class _Substitute(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        if node is self.old:
            return self.new
        node = copy.copy(node)
        for name, value in ast.iter_fields(node):
            setattr(node, name, list(value) if isinstance(value, list) else value)
        return self.generic_visit(node)


def _smaller_bodies(case):
    tree = ast.parse(case.body)
    for old, new in _replacements(tree):
        yield replace(case, body=ast.unparse(_Substitute(old, new).visit(tree)))


def _plainer_fields(case):
    for position, spec in enumerate(case.fields):
        rank = len(spec.axes)
        options = [
            [],
            [replace(spec, same_as="")],
            [replace(spec, steps=(1,) * rank)],
            [replace(spec, dtype="float64")],
            *(
                [
                    replace(
                        spec, rules={a: r for a, r in spec.rules.items() if a != axis}
                    )
                ]
                for axis in spec.rules
            ),
        ]
        for option in options:
            fields = *case.fields[:position], *option, *case.fields[position + 1 :]
            yield replace(case, fields=fields)


def _smaller_runs(case):
    yield from (replace(case, runs=(run,)) for run in case.runs)
    for run in case.runs[:1]:
        for axis, size in enumerate(run.sizes):
            for smaller in {min(size, 2), max(size // 2, min(size, 2))}:
                sizes = *run.sizes[:axis], smaller, *run.sizes[axis + 1 :]
                yield replace(case, runs=(replace(run, sizes=sizes), *case.runs[1:]))


def _is_whole(case):
    """Whether the edit left a program at all, and a valid one."""
    names = {spec.name for spec in case.fields}
    rules = [r for spec in case.fields for pair in spec.rules.values() for r in pair]
    data = {rule[1] for rule in rules if rule and rule[0] in ("value", "gradient")}
    if not names or {entry for entry in data if isinstance(entry, str)} - names:
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", SyntaxWarning)
            compile(case.source, "<program>", "exec")
        return is_valid(case) and all(
            replace(spec, name=spec.same_as, same_as="") in case.fields
            for spec in case.fields
            if spec.same_as
        )
    except Exception:
        return False


def shrink(case, fails):
    """Applies edits for as long as one keeps `fails(case)` true."""
    tried = {str(case)}

    def improves(candidate):
        if str(candidate) in tried:
            return False
        tried.add(str(candidate))
        return _is_whole(candidate) and fails(candidate)

    while True:
        before = case
        for edits in _smaller_runs, _smaller_bodies, _plainer_fields:
            while smaller := next(filter(improves, edits(case)), None):
                case = smaller
        if case == before:
            return case
