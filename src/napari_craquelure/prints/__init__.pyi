from .census import Census as Census
from .census import take_census as take_census
from .comparison import Comparison as Comparison
from .comparison import compare_impressions as compare_impressions
from .gallery import read_boxes as read_boxes
from .gallery import write_census as write_census
from .illustrations import find_illustrations as find_illustrations
from .subjects import subject_similarity as subject_similarity
