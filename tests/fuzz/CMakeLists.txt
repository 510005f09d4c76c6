# Every build compiles the fuzzers, so that they keep up with the code. scripts/fuzz links them.
set(models harken_seeding harken_cpu)
set(server harken_server harken_static harken_seeding)
set(links_form ${server})
set(links_gguf_model ${models})
set(links_hotwords harken_text)
set(links_kernel_set harken_cuda)
set(links_realtime ${server})
set(links_weights harken_seeding)
set(links_whisper_copy ${models})
set(links_whisper_folder ${models})

add_library(fuzz_driver OBJECT driver.cpp)
target_link_libraries(fuzz_driver PUBLIC harken_base)
target_include_directories(fuzz_driver PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(fuzz_driver PUBLIC -O0)

foreach(name form gguf_model hotwords kernel_set realtime weights whisper_copy whisper_folder)
  if(HARKEN_SANITIZER STREQUAL "address")
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver ${links_${name}})
endforeach()

if(HARKEN_SANITIZER STREQUAL "address")
  # Only the parsers guide the search. Counting in the arithmetic would slow it many times over.
  set(guides
      apps/server/form apps/server/realtime apps/server/session_settings apps/server/transcription
      apps/server/wire_audio apps/server/wishes
      src/backends/cuda/kernel_set
      src/models/foreign_files src/models/fsmn_vad src/models/loading src/models/paraformer/weights
      src/models/sanm_encoder src/models/sensevoice_weights src/models/token_head
      src/models/whisper/config src/models/whisper/weights
      src/text/hotword_cells src/text/hotword_table src/text/hotwords
      src/weights/gguf src/weights/safetensors)
  list(TRANSFORM guides REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
  set_property(SOURCE ${guides}
               TARGET_DIRECTORY harken_cuda harken_models harken_server harken_text harken_weights
               APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()
