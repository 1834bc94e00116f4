"""Small changes to a kernel's syntax tree: random ones to make new kernels, and deletions to shrink a finding."""

import ast
import copy

_NEIGHBOURS = {
    ast.Lt: [ast.LtE, ast.NotEq],
    ast.LtE: [ast.Lt],
    ast.Gt: [ast.GtE],
    ast.GtE: [ast.Gt],
    ast.Eq: [ast.LtE, ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_SIMILAR = {"t": "iB", "i": "tB", "n": "m", "m": "n", "a": "b", "b": "a", "p": "xq", "q": "xp", "s": "r", "r": "s"}


def _blocks(tree):
    """Every list of statements."""
    lists = (getattr(node, field, None) for node in ast.walk(tree) for field in ("body", "orelse"))
    return [block for block in lists if isinstance(block, list) and block]


def mutated(body, rng):
    """The statements with one thing changed. They still compile, and their loops still end."""
    tree = ast.parse(body)
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.While)]
    steering = {name.id for loop in loops for name in ast.walk(loop.test) if isinstance(name, ast.Name)} | {"k"}
    nodes = [node for node in ast.walk(tree) if not isinstance(node, ast.stmt)]
    match rng.choice(["name", "name", "comparison", "index", "move", "move"]):
        case "name" if names := [node for node in nodes if isinstance(node, ast.Name) and node.id in _SIMILAR]:
            if (name := rng.choice(names)).id not in steering:
                name.id = rng.choice(_SIMILAR[name.id])
        case "comparison" if tests := [node.test for node in ast.walk(tree) if isinstance(node, ast.If)]:
            if isinstance(test := rng.choice(tests), ast.Compare) and not loops:
                test.ops[-1] = rng.choice(_NEIGHBOURS[type(test.ops[-1])])()
        case "index" if accesses := [node for node in nodes if isinstance(node, ast.Subscript)]:
            if isinstance((access := rng.choice(accesses)).slice, ast.Name | ast.BinOp):
                access.slice = ast.BinOp(access.slice, ast.Add(), ast.parse(rng.choice("1nk"), mode="eval").body)
        case _:
            _move_a_call(tree, rng)
    return ast.unparse(tree)


def _move_a_call(tree, rng):
    """Moves a barrier or an atomic to anywhere else."""
    calls = [
        (block, statement)
        for block in _blocks(tree)
        for statement in block
        if isinstance(statement, ast.Expr) and len(block) > 1
    ]
    if calls:
        block, statement = rng.choice(calls)
        block.remove(statement)
        block = rng.choice(_blocks(tree))
        block.insert(rng.randint(0, len(block)), statement)


def reductions(body):
    """The statements with one of them deleted, or replaced by those inside it."""
    tree = ast.parse(body)
    for number, block in enumerate(_blocks(tree)):
        for at, statement in enumerate(block):
            for replacement in [[], *filter(None, (getattr(statement, field, None) for field in ("body", "orelse")))]:
                if replacement or len(block) > 1 or not isinstance(statement, ast.Pass):
                    twin = copy.deepcopy(tree)
                    changed = _blocks(twin)[number]
                    changed[at : at + 1] = replacement or [ast.Pass()] * (len(block) == 1)
                    yield ast.unparse(twin)
