"""Rust's types, from debug information. Unlike a trait, that also describes users' structs and closures."""

from rutile.ir.types import Scalar
from rutile.rust.debug_info import DebugInfo, Node
from rutile.rust.rust_types import Member, RustType

_NUMBERS = {str(scalar): scalar for scalar in Scalar} | {"usize": Scalar.U64, "isize": Scalar.I64}
_CAPTURED_BY_REFERENCE = "_ref__"


def type_of(debug: DebugInfo, reference: str, is_followed: bool = True) -> RustType:
    """Only one address is followed, so a type that points to itself ends."""
    node = debug[reference]
    size, tag = int(node.get("size", 0)) // 8, node.get("tag", "").removeprefix("DW_TAG_")
    whole = RustType("opaque", node.get("name", ""), size, int(node.get("align", 0)) // 8 or size or 1)
    if node["is"] == "DIBasicType":
        return whole._replace(kind="number", scalar=scalar) if (scalar := _NUMBERS.get(whole.name)) else whole
    if tag == "pointer_type":
        return _pointer(debug, node, whole, is_followed)
    if tag == "array_type":
        element = type_of(debug, node["baseType"], is_followed)
        return whole._replace(kind="array", name=f"[{element.name}; {size // (element.size or 1)}]", target=element)
    if tag == "enumeration_type":
        variants = tuple((each["name"], int(each["value"])) for each in debug.items(node["elements"]))
        scalar = type_of(debug, node["baseType"]).scalar
        return whole._replace(kind="enum", scalar=scalar, variants=variants) if scalar else whole
    if "elements" not in node:
        return type_of(debug, node["baseType"], is_followed) if "baseType" in node else whole
    return _composite(debug, node, whole, is_followed)


def _pointer(debug: DebugInfo, node: Node, whole: RustType, is_followed: bool) -> RustType:
    if debug[node["baseType"]]["is"] == "DISubroutineType":
        return whole._replace(kind="code", size=0 if node.get("align") == "1" else whole.size)
    target = type_of(debug, node["baseType"], is_followed=False) if is_followed else RustType("opaque", "_", 0, 1)
    is_reference = whole.name.startswith("&")
    name = whole.name if is_reference or whole.name.startswith("*") else f"*mut {target.name}"
    kind = "reference" if is_reference else "pointer"
    return whole._replace(kind=kind, name=name, target=target, is_mutable=name[1:].startswith("mut "))  # type: ignore[arg-type]


def _composite(debug: DebugInfo, node: Node, whole: RustType, is_followed: bool) -> RustType:
    parts = debug.items(node["elements"])
    variants = [variant for part in parts if "elements" in part for variant in debug.items(part["elements"])]
    members = tuple(
        Member(
            _field_name(part["name"]), int(part.get("offset", 0)) // 8, type_of(debug, part["baseType"], is_followed)
        )
        for part in variants or parts
        if "baseType" in part
    )
    names, whole = [member.name for member in members], whole._replace(members=members)
    is_disjoint = is_device_type(debug, node, "DisjointSlice")
    if is_disjoint or (whole.name.startswith(("&", "*")) and names == ["data_ptr", "length"]):
        is_mutable = is_disjoint or whole.name[1:].startswith("mut ")
        return whole._replace(kind="slice", target=members[0].type.target, is_mutable=is_mutable)
    if whole.name.startswith(("&", "*", "alloc::boxed::Box<")) or whole.name.startswith("Vec<"):
        return whole._replace(kind="code", members=())
    is_view = whole.holds_addresses and _crate_of(debug, node) == "cuda_device"  # whose fields only that crate may set
    return whole if is_view or variants or node["tag"] == "DW_TAG_union_type" else whole._replace(kind="struct")


def _field_name(name: str) -> str:
    """A tuple's fields are `__0` onwards."""
    return name[2:] if name.startswith("__") and name[2:].isdigit() else name.removeprefix(_CAPTURED_BY_REFERENCE)


def is_device_type(debug: DebugInfo, node: Node, name: str) -> bool:
    """Whether it is the generic type of that name in `cuda_device`, and not a namesake."""
    return node.get("name", "").startswith(f"{name}<") and _crate_of(debug, node) == "cuda_device"


def _crate_of(debug: DebugInfo, node: Node) -> str:
    while node.get("scope", "null") != "null":
        node = debug[node["scope"]]
    return node.get("name", "")
