"""Finds the names that Kiln's headers offer to users, in clang's syntax tree."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}
LEAVES = {"ConceptDecl", "CXXMethodDecl", "EnumConstantDecl", "FieldDecl", "FunctionDecl", "TypeAliasDecl", "VarDecl"}
TEMPLATES = {"ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl", "VarTemplateDecl"}
# Public types inherit these classes' members, or are aliases of them.
SHOWN_DETAIL = {"Half", "HostView", "IntegerList", "Readable"}


def names_in(node: Node, prefix: str) -> Iterator[str]:
    kind, name, inner = node.get("kind"), node.get("name", ""), node.get("inner", [])
    if node.get("isImplicit") or name.startswith("operator"):
        return
    if kind in TEMPLATES:
        for pattern in [child for child in inner if child.get("kind") in SCOPES | LEAVES][:1]:
            yield from names_in(pattern, prefix)
    elif name == "detail":
        for child in inner:
            if child.get("name") in SHOWN_DETAIL:
                yield from (member for member in names_in(child, prefix) if member != prefix + child["name"])
    elif kind in SCOPES | LEAVES:
        yield prefix + name
        is_public = kind != "CXXRecordDecl" or node["tagUsed"] == "struct"
        for child in inner if kind in SCOPES else []:
            if child["kind"] == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif is_public:
                yield from names_in(child, f"{prefix}{name}::")


def public_names(clang: list[str]) -> set[str]:
    """Qualified names, such as kiln::Device::id. `clang` is the compiler with its flags."""
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=kiln"]
    source = "#include <kiln/kiln.hpp>\n#include <kiln/dist.hpp>\n"
    text = subprocess.check_output([*clang, *dump], input=source, text=True)
    trees = json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")
    return {name for tree in trees if tree.get("name") == "kiln" for name in names_in(tree, "")}
