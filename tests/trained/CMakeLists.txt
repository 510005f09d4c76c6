harken_add_test(trained_test SOURCES language_test.cpp paraformer_test.cpp sensevoice_test.cpp vad_test.cpp whisper_test.cpp
                LIBRARIES harken_pipeline harken_seeding)
