harken_add_test(text_test
  SOURCES cues_test.cpp formats_test.cpp hotwords_test.cpp script_test.cpp text_test.cpp words_test.cpp
  LIBRARIES harken_text)
