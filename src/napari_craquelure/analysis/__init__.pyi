from .suppression import Suppressed as Suppressed
from .weave import suppress_weave as suppress_weave
from .cradle import suppress_cradle as suppress_cradle
from .hidden import unexplained as unexplained
from .changed import changes as changes
