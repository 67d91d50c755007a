from lob_pipeline.garbage import collect_less_often

collect_less_often()  # here, since conftest.py begins by importing the libraries
