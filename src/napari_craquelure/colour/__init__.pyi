from .cleaning import preview_cleaning as preview_cleaning
from .recolouring import Recoloured as Recoloured
from .transferring import transfer as transfer
