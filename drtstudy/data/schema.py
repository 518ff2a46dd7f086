"""How a source's raw data became rows of numbers. A model keeps this, to read new data alike."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Column:
    name: str
    position: int  # in the source's table, from 0
    categorical: bool = False


@dataclass(frozen=True)
class TableLayout:
    columns: list[Column]  # the features, or the one column of image paths or texts
    width: int  # of the source's table
    label: int  # the label's position
    named: bool  # the table had a header
    missing: list[str] = field(default_factory=list)  # the user's own words for a gap
    decimal: str = "auto"  # for a file whose own numbers do not settle it
    label_name: str | None = None


@dataclass(frozen=True)
class Backbone:
    name: str  # on the Hugging Face Hub, or a folder
    revision: str | None  # the Hub's commit
    sha256: str  # of its files
    text: bool = False  # it takes texts, and not images
    prefix: str = ""  # before each text
    image_size: tuple[int, int] | None = None  # in place of its processor's own

    def same_as(self, other: "Backbone | None") -> bool:
        """Whether it gives the same features, wherever its files are."""
        return other is not None and replace(other, name=self.name, revision=self.revision) == self


@dataclass(frozen=True)
class InputSchema:
    """It is stored as `intake`."""

    table: TableLayout | None = None
    images: bool = False  # the rows come from image files
    backbone: Backbone | None = None
    # For an input type that the fields above do not describe: its name, and its choices as JSON.
    input_type: str | None = None
    decisions: dict[str, Any] | None = None
    label_type: str | None = None  # numpy's name for it, or "str", if the source declares one
    mostly_empty: tuple[int, ...] = ()  # features with a gap in most rows
    class_level: int = 1  # how deep the folders of the classes lay

    @property
    def kind(self) -> str:
        """The input type that reads new rows."""
        return self.input_type or ("images" if self.images else "table" if self.table else "arrays")

    @property
    def text(self) -> bool:
        return self.input_type == "text"

    @property
    def names(self) -> list[str]:
        """Of a table's features, or of its column of image paths."""
        return [column.name for column in self.table.columns] if self.table else []

    @property
    def categorical(self) -> list[int]:
        """Positions among the features."""
        columns = self.table.columns if self.table else []
        return [place for place, column in enumerate(columns) if column.categorical]

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        if self.input_type is None:
            del stored["input_type"], stored["decisions"]
        stored["mostly_empty"] = list(self.mostly_empty)
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "InputSchema":
        table, backbone = stored.get("table"), stored.get("backbone")
        if table:
            table = TableLayout(**table | {"columns": [Column(**c) for c in table["columns"]]})
        if backbone and backbone.get("image_size"):
            backbone = backbone | {"image_size": tuple(backbone["image_size"])}
        parts: dict[str, Any] = {"table": table, "backbone": backbone and Backbone(**backbone)}
        parts["mostly_empty"] = tuple(stored.get("mostly_empty", ()))
        return cls(**stored | parts)
