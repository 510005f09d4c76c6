harken_add_test(pipeline_test SOURCES scheduler_test.cpp segmenting_test.cpp
                LIBRARIES harken_pipeline harken_seeding)
