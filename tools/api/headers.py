"""Reads C headers with libclang, and yields what they declare as lines of a facts file."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang.cindex import CursorKind, Diagnostic, Index, TranslationUnit, TypeKind

SIGNED = ("SCHAR", "SHORT", "INT", "LONG", "LONGLONG")
UNSIGNED = ("BOOL", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG")
# Integer typedefs whose meaning the generator needs.
MEANINGFUL = re.compile(
    r"size_t|CUdeviceptr.*|CUdevice(_v1)?|hipDevice_t|.*(Handle|Object)(_t|_v1)?"
)
INTEGER = re.compile(r"\(?(0x[0-9a-fA-F]+|[1-9]\d*|0)[uUlL]*\)?")


class Headers:
    """One translation unit. Only the types that the wanted functions reach are described."""

    def __init__(self, names: list[str], folders: list[Path], defines: list[str]) -> None:
        arguments = [*(f"-I{folder}" for folder in folders), *(f"-D{name}" for name in defines)]
        text = "".join(f"#include <{name}>\n" for name in names)
        self._unit = Index.create().parse(
            "all.c",
            arguments,
            [("all.c", text)],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )
        errors = [str(d) for d in self._unit.diagnostics if d.severity >= Diagnostic.Error]
        if errors:
            raise ValueError("\n".join(errors))
        self._paths = [next(f / name for f in folders if (f / name).exists()) for name in names]
        self._top = list(self._unit.cursor.get_children())
        self._described: dict[str, str] = {}
        self._typedefs: dict[int, str] = {}
        for cursor in self._top:
            if cursor.kind == CursorKind.TYPEDEF_DECL:
                self._note_typedef(cursor)

    def _note_typedef(self, cursor: Any) -> None:
        """A type goes by its shortest typedef, the one that programs use."""
        target = cursor.underlying_typedef_type.get_canonical()
        if target.kind not in (TypeKind.ENUM, TypeKind.RECORD):
            return
        key = target.get_declaration().canonical.hash
        if key not in self._typedefs or len(cursor.spelling) < len(self._typedefs[key]):
            self._typedefs[key] = cursor.spelling

    def facts(self, functions: str, flags: str, structs: str = "") -> Iterator[str]:
        """Describes the functions, flags and further structs that the patterns match."""
        for path in self._paths:
            yield f"header {path.name} sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
        lines: dict[str, str] = {}
        for cursor in self._top:
            name = cursor.spelling
            if cursor.kind == CursorKind.FUNCTION_DECL and re.fullmatch(functions, name):
                lines[name] = self._function(cursor)
            elif cursor.kind == CursorKind.STRUCT_DECL and re.fullmatch(structs, name or "-"):
                self._type(cursor.type)
            elif cursor.kind == CursorKind.ENUM_DECL:
                if any(re.fullmatch(flags, item.spelling) for item in cursor.get_children()):
                    self._type(cursor.type)
            elif cursor.kind == CursorKind.MACRO_DEFINITION and re.fullmatch(flags, name):
                body = "".join(token.spelling for token in list(cursor.get_tokens())[1:])
                if number := INTEGER.fullmatch(body):
                    lines[name] = f"define {name} {int(number[1], 0)}"
        yield from sorted([*lines.values(), *self._described.values()])

    def _function(self, cursor: Any) -> str:
        words = ["function", cursor.spelling, self._type(cursor.result_type)]
        for index, argument in enumerate(cursor.get_arguments()):
            kind = argument.type.get_canonical()
            is_array = kind.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
            text = "ptr" if is_array else self._type(argument.type)
            words.append(f"{argument.spelling or f'arg{index}'}={text}")
        if cursor.type.kind == TypeKind.FUNCTIONPROTO and cursor.type.is_function_variadic():
            words.append("...")
        return " ".join(words)

    def _type(self, written: Any, follow: bool = True) -> str:
        kind = written.get_canonical()
        name = kind.kind.name
        if name in SIGNED or name in UNSIGNED:
            text = f"{'i' if name in SIGNED else 'u'}{kind.get_size() * 8}"
            alias = written.spelling.removeprefix("const ")
            return f"{text}:{alias}" if MEANINGFUL.fullmatch(alias) else text
        if name == "POINTER":
            return self._pointer(written, follow)
        if name == "ENUM":
            return f"enum:{self._enum(kind)}"
        if name == "RECORD":
            return f"struct:{self._struct(kind)}"
        if name == "CONSTANTARRAY":
            return f"array:{kind.get_size()}"
        simple = {"VOID": "void", "FLOAT": "f32", "DOUBLE": "f64", "CHAR_S": "char"}
        return simple.get(name, "other")

    def _pointer(self, written: Any, follow: bool) -> str:
        canonical = written.get_canonical().get_pointee()
        if canonical.kind == TypeKind.RECORD and (
            canonical.get_size() < 0 or written.kind != TypeKind.POINTER
        ):
            return f"handle:{canonical.get_declaration().spelling or written.spelling}"
        if canonical.kind.name in ("VOID", "FUNCTIONPROTO", "FUNCTIONNOPROTO") or not follow:
            return "ptr"
        pointee = written.get_pointee() if written.kind == TypeKind.POINTER else canonical
        return ("&" if canonical.is_const_qualified() else "*") + self._type(pointee)

    def _name(self, kind: Any) -> str:
        declaration = kind.get_declaration()
        return str(self._typedefs.get(declaration.canonical.hash, declaration.spelling))

    def _enum(self, kind: Any) -> str:
        items = [c for c in kind.get_declaration().get_children() if c.kind.is_declaration()]
        name = self._name(kind) or str(items[0].spelling)
        values = " ".join(f"{item.spelling}={item.enum_value}" for item in items)
        self._described[name] = f"enum {name} {values}"
        return name

    def _struct(self, kind: Any) -> str:
        name = self._name(kind)
        if name not in self._described:
            fields = " ".join(self._fields(kind, "", 0))
            self._described[name] = f"struct {name} {kind.get_size()} {fields}".rstrip()
        return name

    def _fields(self, kind: Any, prefix: str, base: int) -> Iterator[str]:
        """Members of nameless structs and unions are listed in place."""
        for field in kind.get_fields():
            if field.is_bitfield() or re.match("_*(reserved|pad)", field.spelling):
                continue
            offset = base + field.get_field_offsetof() // 8
            inner = field.type.get_canonical()
            if inner.kind == TypeKind.RECORD and not self._name(inner):
                within = f"{prefix}{field.spelling}." if field.spelling else prefix
                yield from self._fields(inner, within, offset)
            else:
                yield f"{prefix}{field.spelling}@{offset}={self._type(field.type, follow=False)}"
