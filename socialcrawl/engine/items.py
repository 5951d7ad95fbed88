"""The items: a CaptureItem for each response, and then the Post, Account and Link objects that were found in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from itemadapter import ItemAdapter
from itemadapter.adapter import AdapterInterface
from msgspec import Struct


@dataclass(frozen=True, slots=True)
class CaptureItem:
    """A response on its way to the WARC. Dropping it refuses the target, with all that was found in it."""

    url: str
    status: int
    content_type: str
    platform: str  # or web
    seed: str
    hops: str


class StructAdapter(AdapterInterface):
    """Makes posts, accounts and links items to ItemAdapter, and so to feed exports."""

    @classmethod
    def is_item_class(cls, item_class: type) -> bool:
        return issubclass(item_class, Struct)

    @classmethod
    def get_field_names_from_class(cls, item_class: Any) -> list[str]:
        return list(item_class.__struct_fields__)

    def __getitem__(self, name: str) -> Any:
        if name not in self.item.__struct_fields__:
            raise KeyError(name)
        return getattr(self.item, name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self.item.__struct_fields__:
            raise KeyError(f"{type(self.item).__name__} has no field {name}")
        setattr(self.item, name, value)

    def __delitem__(self, name: str) -> None:
        raise KeyError(f"{name} cannot be taken out of a {type(self.item).__name__}; make it empty")

    def __iter__(self) -> Iterator[str]:
        return iter(self.get_field_names_from_class(type(self.item)))

    def __len__(self) -> int:
        return len(self.item.__struct_fields__)


def register_adapter() -> None:
    if StructAdapter not in ItemAdapter.ADAPTER_CLASSES:
        ItemAdapter.ADAPTER_CLASSES = [*ItemAdapter.ADAPTER_CLASSES, StructAdapter]
