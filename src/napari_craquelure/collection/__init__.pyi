from .audit import Duplicate as Duplicate
from .audit import find_duplicates as find_duplicates
from .audit import write_duplicates as write_duplicates
from .index import Collection as Collection
from .index import Hit as Hit
