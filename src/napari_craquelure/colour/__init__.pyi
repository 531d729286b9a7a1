from .recolouring import Recoloured as Recoloured
from .transferring import transfer as transfer
