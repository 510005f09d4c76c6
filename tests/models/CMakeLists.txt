harken_add_test(models_test
  SOURCES familiar_sizes_test.cpp loading_test.cpp networks_test.cpp paraformer_text_test.cpp whisper_text_test.cpp
  LIBRARIES harken_devices harken_reference harken_seeding)
