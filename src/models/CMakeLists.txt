find_package(ZLIB REQUIRED)

add_library(harken_models STATIC
  foreign_files.cpp
  familiar_sizes.cpp
  front_end.cpp
  fsmn_vad.cpp
  lanes.cpp
  loading.cpp
  paraformer/cif.cpp
  paraformer/network.cpp
  paraformer/text.cpp
  paraformer/weights.cpp
  runner.cpp
  sanm.cpp
  sanm_encoder.cpp
  sensevoice.cpp
  sensevoice_text.cpp
  sensevoice_weights.cpp
  token_head.cpp
  weight_store.cpp
  whisper/alignment.cpp
  whisper/attempt.cpp
  whisper/config.cpp
  whisper/device_hotwords.cpp
  whisper/decoder.cpp
  whisper/encoder.cpp
  whisper/parameters.cpp
  whisper/prompt.cpp
  whisper/reading.cpp
  whisper/runner.cpp
  whisper/verdict.cpp
  whisper/weights.cpp
  workspace.cpp)
target_link_libraries(harken_models PUBLIC harken_weights harken_text PRIVATE ZLIB::ZLIB)
