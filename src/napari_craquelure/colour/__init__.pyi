from .cleaning import preview_cleaning as preview_cleaning
from .full_resolution import Recoloured as Recoloured
from .progressive import transfer as transfer
